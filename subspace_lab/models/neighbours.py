"""Exact nearest neighbours in one subspace."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..execution.tasks import raise_if_cancelled
from ..kernels.compiler.simd import LANES
from ..kernels.neighbours.extents import KTH_DISTANCE
from ..kernels.neighbours.kdtree import MAX_MAGNITUDE, KDTree, build_tree, sort_queries_by_leaf
from ..kernels.neighbours.neighbour_lists import (
    NeighbourLists,
    allocate_lists,
    list_neighbours,
    select_nearest_rows,
    sum_over_lists,
)
from ..kernels.neighbours.sweeps import sum_by_sweep, sweep_neighbours
from .neighbour_strategy import select_strategy

MAX_BATCH_ENTRIES = 1 << 21  # neighbour list entries created at a time, 16 bytes each
_BATCH_NANOSECONDS = 2.5e8  # between checks for cancellation
_NOT_IN_TREE = -1


@dataclass(frozen=True)
class Queries:
    """Query rows, ordered so that nearby ones are adjacent, with the index of the tree's leaf that contains each."""

    points: np.ndarray
    leaf_indices: np.ndarray
    first_location: int  # the first row's index among the tree's locations, or _NOT_IN_TREE for new rows

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, row_slice: slice) -> Queries:
        first_location = self.first_location
        if first_location != _NOT_IN_TREE:
            first_location += row_slice.start or 0
        return Queries(self.points[row_slice], self.leaf_indices[row_slice], first_location)


@dataclass(frozen=True)
class NeighbourBatch:
    """The neighbourhoods of some queries: one row of `extents` each, and their lists unless those are too long."""

    extents: np.ndarray
    lists: NeighbourLists | None


class Neighbours:
    """An index of reference rows: float64 rows by attributes, without NaN. Duplicate rows share one location."""

    def __init__(self, points: np.ndarray) -> None:
        self.tree: KDTree = build_tree(convert_to_kernel_array(points))

    def find_nearest(self, k: int, query_points: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and indices of each query's k nearest reference rows, nearest first.

        Without `query_points`, the queries are the reference rows, and none is its own neighbour. Ties are broken
        by row index.
        """
        row_locations = self.tree.point_indices
        available_count = len(row_locations) - 1 if query_points is None else len(row_locations)
        if not 0 < k <= available_count:
            raise ValueError(f"{len(row_locations)} rows cannot give each query {k} neighbours.")
        if query_points is not None:
            queries, inverse_order = self.create_queries(query_points)
            distances, row_indices = self._find_nearest_to_queries(k, queries)
            return distances[inverse_order], row_indices[inverse_order]
        location_queries = self.get_location_queries()
        queries = Queries(location_queries.points, location_queries.leaf_indices, _NOT_IN_TREE)
        distances, row_indices = (array[row_locations] for array in self._find_nearest_to_queries(k + 1, queries))
        keep_mask = row_indices != np.arange(len(row_indices))[:, None]
        keep_mask[keep_mask.all(axis=1), k] = False  # duplicates displaced the row itself, so drop the last neighbour
        return distances[keep_mask].reshape(-1, k), row_indices[keep_mask].reshape(-1, k)

    def find_unique_row_indices(self) -> np.ndarray:
        """Return the index of the first row at each location, ascending."""
        sorted_row_indices, location_offsets = self._rows_by_location
        return np.sort(sorted_row_indices[location_offsets])

    def get_location_queries(self, location_slice: slice = slice(None)) -> Queries:
        """Return the tree's locations as queries, each of which excludes one of its own rows."""
        start, stop, _ = location_slice.indices(len(self.tree.points))
        return Queries(self.tree.points[location_slice], np.arange(start, stop) // LANES, start)

    def create_queries(self, points: np.ndarray) -> tuple[Queries, np.ndarray]:
        """Return new rows as queries, and the index of each row among the queries."""
        points = clip_coordinates(points)
        query_order, leaf_indices = sort_queries_by_leaf(self.tree, points)
        inverse_order = np.empty_like(query_order)
        inverse_order[query_order] = np.arange(len(query_order))
        return Queries(points.take(query_order, axis=0), leaf_indices, _NOT_IN_TREE), inverse_order

    def iterate_batches(self, queries: Queries, k: int, require_lists: bool = False) -> Iterator[NeighbourBatch]:
        """Yield the queries' neighbourhoods in order, in bounded memory."""
        strategy, nanoseconds_per_row = select_strategy(*self.tree.points.shape, k)
        search_kernel = list_neighbours if strategy == "screened" else sweep_neighbours
        has_lists = require_lists or strategy != "unlisted"
        batch_size = 1024 + int(_BATCH_NANOSECONDS / nanoseconds_per_row)
        while len(queries):
            raise_if_cancelled()
            points = queries.points[:batch_size]
            # Unused capacity costs page faults. Ties that need more only end the batch early.
            max_entries = min(len(points) * k * 9 // 8, MAX_BATCH_ENTRIES) if has_lists else 0
            empty_lists = allocate_lists(len(points), len(self.tree.points), k, max_entries)
            extents, neighbour_lists = search_kernel(
                self.tree, points, queries.leaf_indices, queries.first_location, k, empty_lists
            )
            yield NeighbourBatch(extents, neighbour_lists if has_lists else None)
            queries = queries[len(extents) :]

    def compute_sums(
        self, queries: Queries, batch: NeighbourBatch, k: int, values: np.ndarray, distance_weight: float
    ) -> np.ndarray:
        """For each query of `batch`, sum max(value, distance_weight * distance) over its neighbours."""
        if batch.lists is not None:
            return sum_over_lists(batch.lists, values, distance_weight)
        raise_if_cancelled()
        if select_strategy(*self.tree.points.shape, k)[0] == "unlisted":
            return sum_by_sweep(
                self.tree, queries.points, queries.first_location, batch.extents, values, distance_weight
            )
        listed_batches = self.iterate_batches(queries, k)
        return np.concatenate([sum_over_lists(listed.lists, values, distance_weight) for listed in listed_batches])

    def _find_nearest_to_queries(self, k: int, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        distances, row_indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        batch_start = 0
        for batch in self.iterate_batches(queries, k, require_lists=True):
            batch_slice = slice(batch_start, batch_start + len(batch.extents))
            distances[batch_slice], row_indices[batch_slice] = select_nearest_rows(
                batch.lists, batch.extents[:, KTH_DISTANCE].copy(), *self._rows_by_location, k
            )
            batch_start = batch_slice.stop
        return distances, row_indices

    @cached_property
    def _rows_by_location(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices sorted by location, and the offset of each location's rows."""
        row_locations, duplicate_counts = self.tree.point_indices, self.tree.duplicate_counts
        row_count = len(row_locations)
        sort_keys = row_locations * row_count + np.arange(row_count)  # faster than a stable argsort
        return np.sort(sort_keys) % row_count, np.cumsum(duplicate_counts) - duplicate_counts


def convert_to_kernel_array(points: np.ndarray) -> np.ndarray:
    """Convert to the only array type that the kernels are compiled for."""
    return np.require(points, np.float64, ("C", "A", "W"))


def clip_coordinates(points: np.ndarray) -> np.ndarray:
    """Convert to a kernel array whose squared distances cannot overflow."""
    return convert_to_kernel_array(np.clip(points, -MAX_MAGNITUDE, MAX_MAGNITUDE))
