"""The local outlier factor."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..kernels.neighbours.extents import NEIGHBOUR_COUNT, RADIUS
from .base import Fitted, InlierRange
from .neighbourhoods import NeighbourhoodModel, NeighbourhoodSet, SumFunction, score_new_rows


@dataclass(frozen=True)
class LOF(NeighbourhoodModel):
    """Local outlier factor: how much sparser a row's surroundings are than its neighbours'.

    Raises
    ------
    InputError
        If `k` is out of range.

    References
    ----------
    Breunig, Kriegel, Ng and Sander, "LOF: Identifying Density-Based Local Outliers", SIGMOD 2000.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> sl.LOF(k=2).fit(np.array([[0.0], [1.0], [3.0], [7.0], [20.0]])).scores.round(2)
    array([0.92, 1.2 , 0.92, 1.83, 4.5 ])
    """

    local: ClassVar[bool] = True

    def fit_to(self, neighbourhoods: NeighbourhoodSet) -> Fitted:
        return _FittedLOF(neighbourhoods)

    def compute_inlier_range(self, column_count: int) -> InlierRange:
        # Half of a boundary row's neighbourhood is empty, so it needs twice the volume.
        return InlierRange(1.0, 2 ** (1 / column_count))


class _FittedLOF:
    def __init__(self, neighbourhoods: NeighbourhoodSet) -> None:
        self._index, self._k = neighbourhoods.index, neighbourhoods.k
        self._radii = neighbourhoods.extents[:, RADIUS].copy()
        neighbour_counts = neighbourhoods.extents[:, NEIGHBOUR_COUNT]
        mean_reachability = neighbourhoods.compute_sums(self._radii, 1.0) / neighbour_counts
        self._densities = 1 / mean_reachability
        mean_neighbour_density = neighbourhoods.compute_sums(self._densities, 0.0) / neighbour_counts
        self.scores = (mean_reachability * mean_neighbour_density)[self._index.tree.point_indices]

    def score(self, points: np.ndarray) -> np.ndarray:
        return score_new_rows(self._index, self._k, points, self._compute_factors)

    def _compute_factors(self, extents: np.ndarray, compute_sums: SumFunction) -> np.ndarray:
        neighbour_counts = extents[:, NEIGHBOUR_COUNT]
        mean_reachability = compute_sums(self._radii, 1.0) / neighbour_counts
        return mean_reachability * (compute_sums(self._densities, 0.0) / neighbour_counts)
