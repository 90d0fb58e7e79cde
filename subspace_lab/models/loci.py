"""The local correlation integral."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..errors import InputError
from ..execution.executor import Executor, split_into_batches
from ..execution.tasks import raise_if_cancelled
from ..kernels.neighbours.loci import DISTANCE_TOLERANCE, RadiusNeighbours, compute_loci_scores, refine_distances
from ..parameters import parameter
from .base import Fitted, Model
from .neighbours import Neighbours

_MAX_TOTAL_NEIGHBOURS = 20_000_000  # rows times k
_MAX_BATCH_ENTRIES = 2_000_000  # neighbours queried at a time


@dataclass(frozen=True)
class LOCI(Model):
    """Local correlation integral: by how many standard deviations a row has fewer neighbours than those around it.

    Raises
    ------
    InputError
        If a parameter is out of range. A run refuses more than 100,000 rows, or 20 million rows times `k`.

    References
    ----------
    Papadimitriou, Kitagawa, Gibbons and Faloutsos, "LOCI: Fast Outlier Detection Using the Local Correlation
    Integral", ICDE 2003.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.detect(sl.planted(200, 4), "fullspace", model=sl.LOCI(k=50), progress=False).model.k
    50
    """

    row_limit: ClassVar[int | None] = 100_000

    k: int = parameter(100, "The radius grows until it holds this many rows.", low=2, high=4000)
    min_points: int = parameter(20, "The radius counts once it holds this many rows.", low=2)
    alpha: float = parameter(0.5, "Neighbours are counted within this share of the radius.", low=0.01, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_points > self.k:
            raise InputError(f"LOCI's k must be at least its min_points, {self.min_points}, not {self.k}.")

    def adjust_to_row_count(self, row_count: int) -> Self:
        if row_count * min(self.k, row_count) > _MAX_TOTAL_NEIGHBOURS:
            raise InputError(
                f"LOCI takes at most {_MAX_TOTAL_NEIGHBOURS:,} rows times k, not {row_count:,} x {self.k:,}. "
                "Lower k, or use LOF."
            )
        return self if self.min_points <= row_count else replace(self, min_points=row_count)

    def estimate_cost(self, row_count: int, column_count: int) -> float:
        k = min(self.k, row_count)
        return 5e-4 + row_count * k * (3e-8 * column_count + 1e-9 * k)

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        fitted_model = _FittedLOCI(points, self.adjust_to_row_count(len(points)))
        fitted_model.set_unique_scores(fitted_model.score_unique_rows(slice(None)))
        return fitted_model

    def fit_in_parts(self, points: np.ndarray, executor: Executor, seed: int = 0) -> Fitted:
        adjusted_model = self.adjust_to_row_count(len(points))
        fitted_model = _FittedLOCI(points, adjusted_model)
        shared_model = executor.broadcast(_FittedLOCI, points, adjusted_model)
        row_slices = split_into_batches(fitted_model.unique_count, self.estimate_cost(*points.shape) / len(points))
        tasks = [(shared_model, row_slice) for row_slice in row_slices]
        score_batches = executor.stream("scoring rows", _FittedLOCI.score_unique_rows, tasks)
        fitted_model.set_unique_scores(np.concatenate(list(score_batches)))
        return fitted_model


class _FittedLOCI:
    """Duplicate rows are stored once, with their count."""

    def __init__(self, points: np.ndarray, model: LOCI) -> None:
        unique_points, self._inverse_indices, self._duplicate_counts = np.unique(
            points, axis=0, return_inverse=True, return_counts=True
        )
        # The rows are now sorted by one attribute, so a slice of them needs few distinct counting balls.
        self._points, self._model = np.ascontiguousarray(unique_points), model
        self._index, self.unique_count = Neighbours(self._points), len(unique_points)

    def set_unique_scores(self, unique_scores: np.ndarray) -> None:
        self.scores = unique_scores[self._inverse_indices]

    def score_unique_rows(self, row_slice: slice) -> np.ndarray:
        return self._compute_scores(self._points[row_slice], is_new=False)

    def score(self, points: np.ndarray) -> np.ndarray:
        return self._compute_scores(np.ascontiguousarray(points), is_new=True)

    def _compute_scores(self, query_points: np.ndarray, is_new: bool) -> np.ndarray:
        model = self._model
        reference_neighbour_count = model.k - 1 if is_new else model.k  # a new row counts itself
        contains_all_rows = reference_neighbour_count >= len(self._inverse_indices)
        sampling_radii = np.full(len(query_points), np.inf if contains_all_rows else np.nan)
        sampling_balls = self._find_balls(query_points, sampling_radii, reference_neighbour_count)
        storage_order = np.argsort(sampling_balls.starts)
        ball_sizes = sampling_balls.stops - sampling_balls.starts
        entry_radii = np.repeat(sampling_balls.max_radii[storage_order], ball_sizes[storage_order])
        counting_radii = np.full(self.unique_count, -1.0)
        np.maximum.at(counting_radii, sampling_balls.row_indices, model.alpha * DISTANCE_TOLERANCE**3 * entry_radii)
        counting_balls = self._find_balls(self._points, counting_radii, 0)
        scores = np.empty(len(query_points))
        compute_loci_scores(
            self._points,
            self._duplicate_counts,
            sampling_balls,
            counting_balls,
            model.alpha,
            model.min_points,
            is_new,
            scores,
        )
        return scores

    def _find_balls(self, centres: np.ndarray, radii: np.ndarray, target_row_count: int) -> RadiusNeighbours:
        """Find the rows within each of `radii`, which is modified in place.

        A negative radius yields no rows, and NaN is replaced by the radius that contains `target_row_count` rows.
        If `target_row_count` is 0, a ball that is too large to list, as near an extreme outlier, gets a smaller radius.
        """
        ball_starts, ball_ends = np.zeros((2, len(centres)), np.int64)
        distance_parts, row_index_parts = [np.empty(0)], [np.empty(0, np.int64)]
        entry_count, k = 0, self._model.k
        pending_mask = np.isnan(radii) | (radii >= 0)
        neighbour_count = k + 8 if target_row_count else k // 2
        if np.isposinf(radii).any():
            neighbour_count = self.unique_count
        while pending_mask.any():
            neighbour_count = min(neighbour_count, self.unique_count)
            pending_indices = np.flatnonzero(pending_mask)
            round_entry_count = neighbour_count * len(pending_indices)
            is_at_limit = neighbour_count > 4 * k or 3 * round_entry_count > _MAX_TOTAL_NEIGHBOURS
            for batch_indices in np.array_split(pending_indices, math.ceil(round_entry_count / _MAX_BATCH_ENTRIES)):
                raise_if_cancelled()
                row_indices = self._index.find_nearest(neighbour_count, centres[batch_indices])[1]
                row_indices = np.array(row_indices, np.int64, order="C")
                distances = np.empty(row_indices.shape)
                refine_distances(self._points, centres[batch_indices], row_indices, distances)
                if np.isnan(radii[batch_indices[0]]):
                    cumulative_counts = np.cumsum(self._duplicate_counts[row_indices], axis=1)
                    target_ranks = (cumulative_counts >= target_row_count).argmax(axis=1)
                    radii[batch_indices] = distances[np.arange(len(batch_indices)), target_ranks]
                # The index may misorder near ties, so a list is complete only up to just below its last distance.
                complete_radii = distances[:, -1] / 1.001 if neighbour_count < self.unique_count else np.inf
                if is_at_limit and not target_row_count:
                    radii[batch_indices] = np.minimum(radii[batch_indices], complete_radii)
                pending_mask[batch_indices] = complete_radii < radii[batch_indices]
                inside_mask = (distances <= radii[batch_indices, None] * DISTANCE_TOLERANCE) & ~pending_mask[
                    batch_indices, None
                ]
                ball_sizes = inside_mask.sum(axis=1)
                ball_ends[batch_indices] = entry_count + np.cumsum(ball_sizes)
                ball_starts[batch_indices] = ball_ends[batch_indices] - ball_sizes
                entry_count = ball_ends[batch_indices[-1]]
                distance_parts.append(distances[inside_mask])
                row_index_parts.append(row_indices[inside_mask])
            neighbour_count *= 3
        return RadiusNeighbours(
            ball_starts, ball_ends, radii, np.concatenate(distance_parts), np.concatenate(row_index_parts)
        )
