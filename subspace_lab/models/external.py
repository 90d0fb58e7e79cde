"""Adapts PyOD's and scikit-learn's detectors to the `Model` interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from dask.utils import SerializableLock
lazy from sklearn.base import clone

from .._workarounds.sklearn_warnings import preserve_warning_filters
from ..errors import InputError
from ..execution.tasks import raise_if_cancelled
from .base import Fitted, InlierRange, Model
from .lof import LOF

# How a detector can score new rows so that a row's score does not depend on the others: all in one call, in one call
# per row, or not at all.
type ScoringMode = Literal["batch", "per row", "unsupported"]

_PROBE_QUANTILES = (0, 0.5, 0.9, 1)  # of the reference rows' scores
_PROBE_PADDING_COUNT = 32  # copies of one row that skew a probe batch
_PROBE_TOLERANCE = 1e-5  # relative; allows for float32 arithmetic
_ROUNDING_TOLERANCE = 1e-12  # absolute; a reconstruction error can consist of rounding alone
_INFINITY_DISTANCE = 1e6  # from the highest finite reference score to the substitute for +inf, in score scales
# Detectors that divide by distances to their `n_neighbors` nearest rows, which are all zero among enough duplicates.
_LOF_CLASSES = frozenset({"sklearn.LocalOutlierFactor", "pyod.LOF"})
_DENSITY_RATIO_CLASSES = _LOF_CLASSES | {"pyod.COF"}
_DUPLICATE_SENSITIVE_CLASSES = _DENSITY_RATIO_CLASSES | {"pyod.ABOD"}


@dataclass(frozen=True, repr=False)
class External(Model):
    """A PyOD or scikit-learn detector, alone or as the last step of a pipeline. Each subspace fits a clone."""

    allows_per_row_scoring: ClassVar[bool] = True

    detector: Any

    def __post_init__(self) -> None:
        final_step = _get_final_step(self.detector)
        if not (_is_pyod(final_step) or hasattr(final_step, "score_samples") or hasattr(final_step, "novelty")):
            raise InputError(
                f"{type(final_step).__name__} gives no outlier scores; use a PyOD detector, or a scikit-learn one "
                "with score_samples."
            )

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        final_step = _get_final_step(self.detector)
        class_names, k = _get_class_names(final_step), getattr(final_step, "n_neighbors", None)
        if class_names & _DUPLICATE_SENSITIVE_CLASSES and isinstance(k, int | np.integer) and k > 0:
            k = int(k)
            kept_indices, source_indices = _limit_duplicates(points, k)
            if len(kept_indices) < len(points):
                if len(kept_indices) > 2 * k:
                    return _FittedOnSubset(self._fit_clone(points[kept_indices], seed), source_indices)
                # Every neighbourhood would hold most of the kept rows, and all ratios would be near 1. The built-in
                # LOF has the same scale, and is defined for duplicates.
                if class_names & _DENSITY_RATIO_CLASSES:
                    return LOF(k).fit(points, seed)
        return self._fit_clone(points, seed)

    def compute_inlier_range(self, column_count: int) -> InlierRange | None:
        is_lof = _get_class_names(_get_final_step(self.detector)) & _LOF_CLASSES
        return LOF().compute_inlier_range(column_count) if is_lof else None

    def _fit_clone(self, points: np.ndarray, seed: int) -> Fitted:
        with preserve_warning_filters(), _translate_detector_errors(self.detector, points):
            detector = clone(self.detector)
            for parameter_name, value in detector.get_params().items():
                if parameter_name.rpartition("__")[2] == "random_state" and value is None:
                    detector.set_params(**{parameter_name: seed})
            final_step = _get_final_step(detector)
            if hasattr(final_step, "novelty"):
                final_step.novelty = True  # otherwise scikit-learn's LOF cannot score new rows
            detector.fit(np.array(points, order="C"))  # a copy, because a step may modify its input
        return _FittedExternal(detector, points, self.allows_per_row_scoring)

    def estimate_cost(self, row_count: int, column_count: int) -> float:
        return 0.02 + row_count * (1e-5 + 1e-6 * column_count)

    def __repr__(self) -> str:
        return " ".join(repr(self.detector).split())


class SampledReferenceExternal(External):
    """`External` for a table that exceeds its reference, whose other rows would take hours with one call each."""

    allows_per_row_scoring: ClassVar[bool] = False


class _FittedExternal:
    def __init__(self, detector: Any, points: np.ndarray, allows_per_row_scoring: bool) -> None:
        self._detector, self._allows_per_row_scoring = detector, allows_per_row_scoring
        self._lock = SerializableLock()  # some PyOD detectors modify their state while they score
        final_step = _get_final_step(detector)
        # Stored training scores are preferred, because no row is its own neighbour in them.
        if _is_pyod(final_step):
            raw_scores = np.ravel(final_step.decision_scores_)
        elif hasattr(final_step, "negative_outlier_factor_"):
            raw_scores = -final_step.negative_outlier_factor_
        else:
            raw_scores = self._compute_raw_scores(points)
        self._score_range = _ScoreRange(raw_scores)
        self.scores = self._score_range.make_finite(raw_scores)
        probe_ranks = (np.array(_PROBE_QUANTILES) * (len(points) - 1)).astype(int)
        probe_indices = np.argsort(self.scores, kind="stable")[probe_ranks]
        self._probe_points, self._probe_scores = points[probe_indices], self.scores[probe_indices]

    def score(self, points: np.ndarray) -> np.ndarray:
        if self._scoring_mode == "batch":
            return self._score_range.make_finite(self._compute_raw_scores(points))
        if self._scoring_mode == "per row" and self._allows_per_row_scoring:
            return self._score_range.make_finite(self._compute_raw_scores_per_row(points))
        raise InputError(
            f"{type(self._detector).__name__} compares new rows with each other, so their scores would depend on the "
            "chunking; use another model, or pass all rows to detect with reference_rows set to their number."
        )

    @cached_property
    def _scoring_mode(self) -> ScoringMode:
        """Score probe rows alone and in two different batches, and compare the results."""
        lowest_point, highest_point = self._probe_points[[0, -1]]
        probe_points = np.vstack([self._probe_points, (lowest_point + highest_point) / 2])  # the last is a new row
        try:
            single_scores = self._compute_raw_scores_per_row(probe_points)
            paddings = (np.tile(point, (_PROBE_PADDING_COUNT, 1)) for point in (lowest_point, highest_point))
            batches = (np.vstack([padding, probe_points]) for padding in paddings)
            batch_scores = [self._compute_raw_scores(batch)[_PROBE_PADDING_COUNT:] for batch in batches]
        except InputError:  # for example, the detector needs more rows in a batch than it has neighbours
            return "unsupported"
        if all(self._are_close(single_scores, scores) for scores in batch_scores):
            return "batch"
        # Single-row scores are usable if they are repeatable, and closer to the fitted scores than any constant is.
        is_repeatable = self._are_close(single_scores, self._compute_raw_scores_per_row(probe_points))
        max_error = np.abs(self._score_range.make_finite(single_scores[:-1]) - self._probe_scores).max()
        return "per row" if is_repeatable and max_error < 0.49 * np.ptp(self._probe_scores) else "unsupported"

    def _are_close(self, scores: np.ndarray, other_scores: np.ndarray) -> bool:
        absolute_tolerance = _ROUNDING_TOLERANCE + _PROBE_TOLERANCE * abs(self._score_range.median)
        absolute_tolerance += _PROBE_TOLERANCE * (self._score_range.median - self._score_range.minimum)
        return np.allclose(scores, other_scores, rtol=_PROBE_TOLERANCE, atol=absolute_tolerance, equal_nan=True)

    def _compute_raw_scores_per_row(self, points: np.ndarray) -> np.ndarray:
        raw_scores = np.empty(len(points))
        for row_index in range(len(points)):
            raise_if_cancelled()
            raw_scores[row_index] = self._compute_raw_scores(points[row_index : row_index + 1])[0]
        return raw_scores

    def _compute_raw_scores(self, points: np.ndarray) -> np.ndarray:
        points = np.array(points, order="C")
        with preserve_warning_filters(), _translate_detector_errors(self._detector, points):
            if _is_pyod(_get_final_step(self._detector)):
                with self._lock:
                    return np.ravel(self._detector.decision_function(points))
            return -self._detector.score_samples(points)


class _FittedOnSubset:
    """A model fitted without some duplicates. `source_indices` maps each reference row to an equal fitted row."""

    def __init__(self, fitted_model: Fitted, source_indices: np.ndarray) -> None:
        self._fitted_model, self.scores = fitted_model, fitted_model.scores[source_indices]

    def score(self, points: np.ndarray) -> np.ndarray:
        return self._fitted_model.score(points)


def _limit_duplicates(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep k / 2 copies of each row that occurs at least k times, so that every neighbourhood has an extent.

    Returns the indices of the kept rows, and for each row the index among those of its first copy.
    """
    _, first_indices, group_ids, group_sizes = np.unique(
        points, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    row_order = np.argsort(group_ids, kind="stable")
    copy_ranks = np.empty(len(points), np.int64)
    copy_ranks[row_order] = np.arange(len(points)) - np.repeat(np.cumsum(group_sizes) - group_sizes, group_sizes)
    kept_indices = np.flatnonzero((group_sizes[group_ids] < k) | (copy_ranks < max(k // 2, 1)))
    return kept_indices, np.searchsorted(kept_indices, first_indices[group_ids])


class _ScoreRange:
    """The range of the reference rows' finite scores, which determines the substitutes for non-finite ones."""

    def __init__(self, raw_scores: np.ndarray) -> None:
        finite_mask = np.isfinite(raw_scores)
        finite_scores = raw_scores[finite_mask] if finite_mask.any() else np.zeros(1)
        self.minimum, self.maximum = float(finite_scores.min()), float(finite_scores.max())
        self.median = float(np.median(finite_scores))

    def make_finite(self, raw_scores: np.ndarray) -> np.ndarray:
        """Replace NaN by the median, -inf by the minimum, and +inf by a value above every finite score."""
        score_scale = max(self.maximum - self.minimum, abs(self.maximum), 1.0)
        infinity_substitute = self.maximum + _INFINITY_DISTANCE * score_scale
        # Finite scores beyond half that distance grow logarithmically, which keeps their order and stays below it.
        linear_limit = (self.maximum + infinity_substitute) / 2
        scores = np.array(raw_scores, np.float64)
        extreme_mask = scores > linear_limit
        scores[extreme_mask] = linear_limit + score_scale * np.log(scores[extreme_mask] / linear_limit)
        return np.nan_to_num(scores, nan=self.median, posinf=infinity_substitute, neginf=self.minimum)


def _get_final_step(detector: Any) -> Any:
    return _get_final_step(detector.steps[-1][1]) if hasattr(detector, "steps") else detector


def _get_class_names(detector: Any) -> set[str]:
    """Return "package.Class" for the detector's class and its bases, without importing the optional packages."""
    return {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in type(detector).__mro__}


def _is_pyod(detector: Any) -> bool:
    """Both libraries have `decision_function`, with opposite signs, so only the base classes distinguish them."""
    return any(class_name.startswith("pyod.") for class_name in _get_class_names(detector))


@contextmanager
def _translate_detector_errors(detector: Any, points: np.ndarray) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # detectors raise many error types for unsuitable data
        raise InputError(
            f"{type(detector).__name__} failed on {len(points):,} rows by {points.shape[1]} attributes "
            f"({' '.join(str(error).split())}); change its parameters or use another model."
        ) from error
