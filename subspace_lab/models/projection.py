"""One model in one subspace, for rows that may have missing values."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..execution.slices import create_subsample_slice
from ..kernels.neighbours.imputation import impute_from_nearest
from .base import Fitted

type Subspace = tuple[int, ...]  # column indices, ascending

_MIN_COMPLETE_ROWS = 200  # with this many complete rows, or half of all, the reference needs no imputed ones
_MAX_DONOR_COUNT = 1000


class Projection:
    """A model fitted to the reference rows' projection onto a subspace.

    A row with a missing value in the subspace scores NaN, unless `impute_mask` (one boolean, or one per row) selects
    it. Its missing values are then imputed by `impute_from_nearest`.
    """

    def __init__(
        self,
        reference: np.ndarray,
        subspace: Subspace,
        fit_model: Callable[[np.ndarray], Fitted],
        impute_mask: np.ndarray | bool = False,
    ) -> None:
        self.subspace = list(subspace)
        points = reference[:, self.subspace]
        self._donor_points = points[create_subsample_slice(len(points), _MAX_DONOR_COUNT)]
        self._reference, self._impute_mask, self._training_mask = reference, impute_mask, None
        missing_mask = np.isnan(points)
        if missing_mask.any():
            complete_mask, nonempty_mask = ~missing_mask.any(axis=1), ~missing_mask.all(axis=1)
            has_enough_complete = complete_mask.sum() >= min(_MIN_COMPLETE_ROWS, nonempty_mask.sum() / 2)
            self._training_mask = complete_mask if has_enough_complete else nonempty_mask
            points = self._impute_in_place(points[self._training_mask])
        self._fitted_model = fit_model(points) if len(points) > 1 else None

    @cached_property
    def scores(self) -> np.ndarray:
        """The reference rows' scores. A worker that only scores other rows never computes them."""
        scores, training_mask = np.full(len(self._reference), np.nan), self._training_mask
        if self._fitted_model is None:
            return scores
        if training_mask is None:
            return np.asarray(self._fitted_model.scores, np.float64)
        missing_mask = np.isnan(self._reference[:, self.subspace])
        imputable_mask = ~missing_mask.all(axis=1) & self._impute_mask
        scores[training_mask] = self._fitted_model.scores
        scores[~training_mask] = self.score(self._reference[~training_mask], imputable_mask[~training_mask])
        scores[missing_mask.any(axis=1) & np.logical_not(self._impute_mask)] = np.nan
        return scores

    def score(self, rows: np.ndarray, impute_mask: np.ndarray | bool = False) -> np.ndarray:
        """Score `rows`, which have all attributes and are not in the reference."""
        points = rows[:, self.subspace]
        missing_mask = np.isnan(points)
        scorable_mask = ~missing_mask.any(axis=1) | (impute_mask & ~missing_mask.all(axis=1))
        scores = np.full(len(points), np.nan)
        if self._fitted_model is not None and scorable_mask.any():
            scores[scorable_mask] = self._fitted_model.score(self._impute_in_place(points[scorable_mask]))
        return scores

    def _impute_in_place(self, points: np.ndarray) -> np.ndarray:
        incomplete_mask = np.isnan(points).any(axis=1)
        if incomplete_mask.any():
            imputed_points = np.ascontiguousarray(points[incomplete_mask])
            impute_from_nearest(imputed_points, np.ascontiguousarray(self._donor_points.T))
            points[incomplete_mask] = imputed_points
        return points


def compute_moments(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the mean and standard deviation along the last axis, ignoring NaN, in shapes that broadcast.

    Constant scores get an infinite deviation, and therefore a z-score of 0.
    """
    valid_mask = ~np.isnan(scores)
    valid_count = valid_mask.sum(axis=-1, keepdims=True)
    mean = np.where(valid_mask, scores, 0).sum(axis=-1, keepdims=True) / np.maximum(valid_count, 1)
    sum_of_squares = np.square(np.where(valid_mask, scores - mean, 0)).sum(axis=-1, keepdims=True)
    deviation = np.sqrt(sum_of_squares / np.maximum(valid_count - 1, 1))
    return mean, np.where(deviation > 1e-6 * np.abs(mean), deviation, np.inf)


def compute_z_scores(scores: np.ndarray) -> np.ndarray:
    """Standardize scores along the last axis, which makes them comparable between subspaces."""
    mean, deviation = compute_moments(scores)
    return (scores - mean) / deviation
