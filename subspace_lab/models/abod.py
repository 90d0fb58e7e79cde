"""Angle-based outlier detection."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..execution.executor import Executor, split_into_batches
from ..execution.slices import split_by_size
from ..kernels.neighbours.angles import compute_angle_scores
from ..parameters import parameter
from .base import Fitted, NeighbourModel
from .neighbour_strategy import estimate_search_cost
from .neighbours import MAX_BATCH_ENTRIES, Neighbours, clip_coordinates

_MIN_K = 3  # two neighbours form one pair, which has no variance


@dataclass(frozen=True)
class FastABOD(NeighbourModel):
    """Angle based: high where a row's k nearest neighbours are far away and all in one direction.

    Raises
    ------
    InputError
        If `k` is out of range.

    References
    ----------
    Kriegel, Schubert and Zimek, "Angle-Based Outlier Detection in High-dimensional Data", KDD 2008.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.detect(sl.planted(200, 4), "fullspace", model=sl.FastABOD(k=20), progress=False).model
    FastABOD(k=20)
    """

    k: int = parameter(10, "How many nearest neighbours a row is compared with.", low=_MIN_K, high=2000)

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        fitted_model = _FittedABOD(points, self.k)
        fitted_model.scores = fitted_model.score(points)
        return fitted_model

    def fit_in_parts(self, points: np.ndarray, executor: Executor, seed: int = 0) -> Fitted:
        fitted_model = _FittedABOD(points, self.k)
        shared_model = executor.broadcast(copy, copy(fitted_model))
        row_slices = split_into_batches(len(points), self.estimate_cost(*points.shape) / len(points))
        tasks = [(shared_model, points[row_slice]) for row_slice in row_slices]
        task_sizes = [row_slice.stop - row_slice.start for row_slice in row_slices]
        score_batches = executor.stream("comparing neighbours", _FittedABOD.score, tasks, task_sizes)
        fitted_model.scores = np.concatenate(list(score_batches))
        return fitted_model

    def adjust_to_row_count(self, row_count: int) -> Self:
        return super().adjust_to_row_count(max(row_count, _MIN_K + 1))

    def estimate_cost(self, row_count: int, column_count: int) -> float:
        k = min(self.k, row_count)
        pair_seconds = row_count * k * k * (1e-9 + 4e-11 * column_count)
        return 1e-4 + 2 * estimate_search_cost(row_count, column_count, k) + pair_seconds


class _FittedABOD:
    """Duplicate rows count once, because from a nearby row all of them would lie in the same direction."""

    scores: np.ndarray

    def __init__(self, points: np.ndarray, k: int) -> None:
        self._k, self._points = k, clip_coordinates(points)
        self._index = Neighbours(self._points)
        if len(self._index.tree.points) < len(points):
            self._points = self._points[self._index.find_unique_row_indices()]
            self._index = Neighbours(self._points)

    def score(self, points: np.ndarray) -> np.ndarray:
        scores = np.empty(len(points))
        neighbour_count = min(self._k + 1, len(self._points))
        for batch_slice in split_by_size(len(points), MAX_BATCH_ENTRIES // neighbour_count):
            query_points = clip_coordinates(points[batch_slice])
            distances, row_indices = self._index.find_nearest(neighbour_count, query_points)
            scores[batch_slice] = compute_angle_scores(self._points, query_points, distances, row_indices, self._k)
        return scores
