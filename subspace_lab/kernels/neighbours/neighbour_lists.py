"""Exact neighbourhoods stored as lists, and sums over them."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import add_reassociated, as_int64, as_unsigned, select_kth_smallest
from ..compiler.simd import LANES
from .extents import RADIUS, TIE_RATIO, compute_edge_rank, store_extent
from .kdtree import KDTree
from .screening import ScreeningWorkspace, allocate_workspace, discard_quantised_tree, fit_quantisation, screen_queries


class NeighbourLists(NamedTuple):
    """The neighbours of query i are entries `starts[i]:starts[i + 1]`, in no particular order."""

    starts: np.ndarray
    point_indices: np.ndarray
    distances: np.ndarray
    weights: np.ndarray  # the number of rows that each entry represents


@kernel
def list_neighbours(
    tree: KDTree, queries: np.ndarray, leaf_indices: np.ndarray, self_offset: int, k: int, lists: NeighbourLists
) -> tuple[np.ndarray, NeighbourLists]:
    """Return the extents and the neighbour lists of `queries`, which fall into the blocks `leaf_indices`.

    If `self_offset` is not negative, the queries are the tree's points from that index on, and each excludes one of
    its own rows. The search stops early, after at least one query, if `lists`, from `allocate_lists`, is full.
    """
    point_count = len(tree.points)
    extents = np.empty((len(queries), 3), np.float64)
    scratch = np.empty(point_count, np.float64), np.empty(point_count, np.float64)
    completed_count = _fill_lists(
        tree, allocate_workspace(tree), queries, leaf_indices, self_offset, k, extents, lists, scratch
    )
    return extents[:completed_count], finalize_lists(lists, completed_count)


def allocate_lists(query_count: int, point_count: int, k: int, max_entries: int) -> NeighbourLists:
    """Allocate lists for about `max_entries` entries at most, which leaves room for ties."""
    capacity = min(4 * query_count * min(k, point_count), max_entries) + point_count
    # NumPy, unlike numba, requests huge pages for a large buffer. Page faults would take a quarter of the search.
    distances, integer_buffer = np.empty((2, capacity), np.float64)
    point_indices, weights = integer_buffer.view(np.int32).reshape(2, capacity)
    return NeighbourLists(np.zeros(query_count + 1, np.int64), point_indices, distances, weights)


@inline_helper
def finalize_lists(lists: NeighbourLists, query_count: int) -> NeighbourLists:
    """Return the lists of the first `query_count` queries, with squared distances converted to distances."""
    starts, point_indices, distances, weights = lists
    entry_count = starts[query_count]
    for i in range(entry_count):
        distances[i] = math.sqrt(distances[i])
    return NeighbourLists(
        starts[: query_count + 1], point_indices[:entry_count], distances[:entry_count], weights[:entry_count]
    )


@leaf_helper
def _fill_lists(
    tree: KDTree,
    workspace: ScreeningWorkspace,
    queries: np.ndarray,
    leaf_indices: np.ndarray,
    self_offset: int,
    k: int,
    extents: np.ndarray,
    lists: NeighbourLists,
    scratch: tuple[np.ndarray, np.ndarray],
) -> int:
    """Fill the lists, with squared distances, and return the number of queries whose lists fitted."""
    points = tree.points
    duplicate_counts = tree.duplicate_counts
    candidates = workspace.candidates
    candidate_counts = workspace.candidate_counts
    starts, point_indices, squared_distances, weights = lists
    point_count, column_count = points.shape
    search_count = k + (self_offset >= 0)
    is_packed = fit_quantisation(workspace.transform, points, queries)
    excess_candidates = 4 * point_count
    for first_query in range(0, len(queries), LANES):
        # Quantise at the start, and again around the current query once rounding has admitted too many candidates.
        if excess_candidates >= 4 * point_count:
            if first_query:
                for column_index in range(column_count):
                    workspace.transform[column_index] = queries[first_query, column_index]
                workspace.transform[column_count] = 1 / extents[first_query - 1, RADIUS]
                is_packed = False
            discard_quantised_tree(workspace)
            excess_candidates = 0
        lane_count = min(LANES, len(queries) - first_query)
        screen_queries(workspace, tree, queries, leaf_indices, first_query, lane_count, search_count, is_packed)
        for lane in range(lane_count):
            query_index = first_query + lane
            start = stop = starts[query_index]
            if start + candidate_counts[lane] > len(point_indices):
                return query_index
            self_index = self_offset + query_index if self_offset >= 0 else -1
            neighbour_count = as_int64(0)
            edge_square = 0.0
            for i in range(candidate_counts[lane]):
                point_index = candidates[as_unsigned(lane * point_count + i)]
                squared_distance = compute_squared_distance(queries, query_index, points, point_index)
                weight = duplicate_counts[as_unsigned(point_index)] - (point_index == self_index)
                index = as_unsigned(stop)
                point_indices[index] = point_index
                squared_distances[index] = squared_distance
                weights[index] = weight
                stop += weight > 0
                neighbour_count += weight
                edge_square = max(edge_square, squared_distance)
            stop = complete_list(lists, extents, query_index, stop, neighbour_count, edge_square, k, scratch)
            excess_candidates += max(
                candidate_counts[lane] - 2 * max(search_count, stop - start) - is_packed * (point_count >> 5), 0
            )
    return len(queries)


@leaf_helper
def complete_list(
    lists: NeighbourLists,
    extents: np.ndarray,
    query_index: int,
    stop: int,
    neighbour_count: int,
    edge_square: float,
    k: int,
    scratch: tuple[np.ndarray, np.ndarray],
) -> int:
    """Reduce a query's candidates to its neighbours, store its extent, and return the new end of the lists.

    The candidates end at `stop`, represent `neighbour_count` rows, and reach the squared distance `edge_square`.
    """
    starts, point_indices, squared_distances, weights = lists
    start, duplicate_count, rank = starts[as_unsigned(query_index)], as_int64(0), k
    if neighbour_count > k or edge_square == 0:  # usually, the candidates are exactly the neighbours
        for i in range(start, stop):
            squared_distance = squared_distances[as_unsigned(i)]
            weight = weights[as_unsigned(i)]
            scratch[0][as_unsigned(i - start)] = squared_distance
            scratch[1][as_unsigned(i - start)] = weight
            duplicate_count += weight * (squared_distance == 0)
        rank = compute_edge_rank(duplicate_count, neighbour_count, k)
        edge_square = select_kth_smallest(scratch[0], scratch[1], stop - start, rank)
        bound = edge_square * TIE_RATIO if duplicate_count < k else 0.0
        stop, neighbour_count = _trim_list(point_indices, squared_distances, weights, start, stop, bound)
    store_extent(extents, query_index, edge_square, neighbour_count, duplicate_count, rank, k)
    starts[as_unsigned(query_index + 1)] = stop
    return stop


@leaf_helper
def compute_squared_distance(queries: np.ndarray, query_index: int, points: np.ndarray, point_index: int) -> float:
    total = 0.0
    for column_index in range(points.shape[1]):
        difference = queries[as_unsigned(query_index), column_index] - points[as_unsigned(point_index), column_index]
        total = add_reassociated(total, difference * difference)
    return total


@leaf_helper
def _trim_list(
    point_indices: np.ndarray, squared_distances: np.ndarray, weights: np.ndarray, start: int, stop: int, bound: float
) -> tuple[int, int]:
    """Keep a list's entries up to the squared distance `bound`. Return its new end and its number of rows."""
    new_stop, neighbour_count = start, 0
    for i in range(start, stop):
        source, target = as_unsigned(i), as_unsigned(new_stop)
        squared_distance, weight = squared_distances[source], weights[source]
        point_indices[target] = point_indices[source]
        squared_distances[target] = squared_distance
        weights[target] = weight
        new_stop += squared_distance <= bound
        neighbour_count += weight * (squared_distance <= bound)
    return new_stop, neighbour_count


@kernel
def sum_over_lists(lists: NeighbourLists, values: np.ndarray, distance_factor: float) -> np.ndarray:
    """Return each query's sum, over its neighbours, of max(the neighbour's value, distance_factor * distance)."""
    starts, point_indices, distances, weights = lists
    sums = np.empty(len(starts) - 1, np.float64)
    for query_index in range(len(sums)):
        total = compensation = 0.0
        for i in range(starts[query_index], starts[query_index + 1]):
            index = as_unsigned(i)
            term = weights[index] * max(values[as_unsigned(point_indices[index])], distance_factor * distances[index])
            # Knuth's two-sum compensates the rounding error, so the sum does not depend on the list's order.
            rounded_sum = total + term
            rounded_term = rounded_sum - total
            compensation += (total - (rounded_sum - rounded_term)) + (term - rounded_term)
            total = rounded_sum
        sums[query_index] = total + compensation
    return sums


@kernel
def select_nearest_rows(
    lists: NeighbourLists, kth_distances: np.ndarray, rows_by_point: np.ndarray, point_starts: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and row indices of exactly k neighbours per query, sorted by distance and then by row.

    The rows at point i are `rows_by_point[point_starts[i]:point_starts[i + 1]]`, in ascending order.
    """
    starts, point_indices, distances, weights = lists
    nearest_distances = np.empty((len(kth_distances), k), np.float64)
    nearest_indices = np.empty((len(kth_distances), k), np.int64)
    keys = np.empty(len(rows_by_point), np.float64)
    row_indices = np.empty(len(rows_by_point), np.int64)
    for query_index in range(len(kth_distances)):
        neighbour_count = 0
        for i in range(starts[query_index], starts[query_index + 1]):
            key = kth_distances[query_index] if distances[i] * TIE_RATIO > kth_distances[query_index] else distances[i]
            for duplicate_index in range(min(weights[i], k)):
                keys[neighbour_count] = key
                row_indices[neighbour_count] = rows_by_point[point_starts[point_indices[i]] + duplicate_index]
                neighbour_count += 1
        _sort_pairs(keys, row_indices, neighbour_count)
        for i in range(k):
            nearest_distances[query_index, i] = keys[i]
            nearest_indices[query_index, i] = row_indices[i]
    return nearest_distances, nearest_indices


@leaf_helper
def _sort_pairs(keys: np.ndarray, row_indices: np.ndarray, entry_count: int) -> None:
    """Shellsort by key and then by row index. numba's own sorts take a second to compile."""
    gap = 1
    while 9 * gap < entry_count - 8:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, entry_count):
            key, row_index, index = keys[i], row_indices[i], i
            while index >= gap and (
                keys[index - gap] > key or (keys[index - gap] == key and row_indices[index - gap] > row_index)
            ):
                keys[index] = keys[index - gap]
                row_indices[index] = row_indices[index - gap]
                index -= gap
            keys[index], row_indices[index] = key, row_index
        gap //= 3
