"""The distance-based model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..kernels.neighbours.extents import KTH_DISTANCE, NEIGHBOUR_COUNT
from .base import Fitted
from .neighbourhoods import NeighbourhoodModel, NeighbourhoodSet, SumFunction, score_new_rows


@dataclass(frozen=True)
class DB(NeighbourhoodModel):
    """Distance based: the mean distance to the k nearest neighbours.

    Raises
    ------
    InputError
        If `k` is out of range.

    References
    ----------
    Angiulli and Pizzuti, "Fast Outlier Detection in High Dimensional Spaces", PKDD 2002.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> sl.DB(k=2).fit(np.array([[0.0], [1.0], [2.0], [10.0]])).scores
    array([1.5, 1. , 1.5, 8.5])
    """

    local: ClassVar[bool] = False

    def fit_to(self, neighbourhoods: NeighbourhoodSet) -> Fitted:
        return _FittedDB(neighbourhoods)


class _FittedDB:
    def __init__(self, neighbourhoods: NeighbourhoodSet) -> None:
        self._index, self._k = neighbourhoods.index, neighbourhoods.k
        location_scores = self._compute_mean_distances(neighbourhoods.extents, neighbourhoods.compute_sums)
        self.scores = location_scores[self._index.tree.point_indices]

    def score(self, points: np.ndarray) -> np.ndarray:
        return score_new_rows(self._index, self._k, points, self._compute_mean_distances)

    def _compute_mean_distances(self, extents: np.ndarray, compute_sums: SumFunction) -> np.ndarray:
        tied_row_counts = extents[:, NEIGHBOUR_COUNT] - self._k  # the extra rows that are tied with the k-th
        tied_distance_sums = tied_row_counts * extents[:, KTH_DISTANCE]
        return (compute_sums(np.zeros(len(self._index.tree.points)), 1.0) - tied_distance_sums) / self._k
