"""LOF for a reference that is only a sample of the table.

A row reduces its own neighbours' radii, so with plain LOF the sampled rows would score lower than the rest,
by an eighth of a standard deviation at k = 10. Here each is scored as if it were not in the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.neighbours.extents import KTH_DISTANCE, RADIUS, TIE_RATIO
from ..kernels.neighbours.leave_one_out import compute_leave_one_out_lof
from ..kernels.neighbours.neighbour_lists import allocate_lists, list_neighbours
from .base import Fitted, Model
from .external import External, SampledReferenceExternal
from .lof import LOF
from .neighbourhoods import NeighbourhoodSet
from .neighbours import Neighbours

# The cost grows with the square of a neighbourhood's size, and the correction shrinks with the size.
_MAX_NEIGHBOUR_COUNT = 64


@dataclass(frozen=True)
class LeaveOneOutLOF(LOF):
    def fit_to(self, neighbourhoods: NeighbourhoodSet) -> Fitted:
        extents = neighbourhoods.extents[:, [KTH_DISTANCE, RADIUS]]
        return _FittedLeaveOneOutLOF(super().fit_to(neighbourhoods), neighbourhoods.index, neighbourhoods.k, extents)

    def score_subspaces(self, table: np.ndarray, subspaces: Sequence[Sequence[int]], seed: int = 0) -> np.ndarray:
        return Model.score_subspaces(self, table, subspaces, seed)


@dataclass
class _FittedLeaveOneOutLOF:
    plain_lof: Fitted
    index: Neighbours
    k: int
    extents: np.ndarray  # each location's k-th distance and radius

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.plain_lof.score(points)

    @cached_property
    def scores(self) -> np.ndarray:
        tree, queries = self.index.tree, self.index.get_location_queries()
        location_count = len(queries)
        if self.k >= min(_MAX_NEIGHBOUR_COUNT, len(tree.point_indices) - 1):
            return self.plain_lof.scores
        empty_lists = allocate_lists(location_count, location_count, self.k + 1, _MAX_NEIGHBOUR_COUNT * location_count)
        next_extents, neighbour_lists = list_neighbours(
            tree, queries.points, queries.leaf_indices, queries.first_location, self.k + 1, empty_lists
        )
        if len(next_extents) < location_count:  # ties filled the lists
            return self.plain_lof.scores
        tie_factors = [np.sqrt(TIE_RATIO), 1]
        k_extents = np.ascontiguousarray(self.extents * tie_factors)
        # A location that still has k duplicates without one row keeps its radius.
        widened_extents = np.where(
            next_extents[:, [KTH_DISTANCE]] > 0, next_extents[:, [KTH_DISTANCE, RADIUS]] * tie_factors, k_extents
        )
        # Invert the lists: for each location, the locations that have it among their k nearest.
        owner_indices = np.repeat(np.arange(location_count), np.diff(neighbour_lists.starts))
        within_k_mask = (neighbour_lists.distances <= k_extents[owner_indices, 0]) & (neighbour_lists.weights > 0)
        pair_keys = (
            neighbour_lists.point_indices[within_k_mask] * np.int64(location_count) + owner_indices[within_k_mask]
        )
        neighbour_indices, reverse_neighbours = np.divmod(np.sort(pair_keys), location_count)
        reverse_offsets = np.searchsorted(neighbour_indices, np.arange(location_count + 1))
        location_scores = compute_leave_one_out_lof(
            neighbour_lists, k_extents, np.ascontiguousarray(widened_extents), reverse_offsets, reverse_neighbours
        )
        return location_scores[tree.point_indices]


def adapt_to_sampled_reference(model: Model) -> Model:
    """Return the model to fit if some rows of the table are outside the reference."""
    if type(model) is External:
        return SampledReferenceExternal(model.detector)
    return LeaveOneOutLOF(model.k) if type(model) is LOF else model
