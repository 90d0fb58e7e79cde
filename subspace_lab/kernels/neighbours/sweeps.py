"""Large neighbourhoods, computed in float64 for sixteen queries at a time, and again in each pass if not stored.

Points are always visited in the tree's order, so no result depends on which queries share a vector.
"""

from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import allocate_vectors, as_int64, as_unsigned, select_kth_smallest
from ..compiler.simd import (
    LANES,
    find_lowest_bit,
    less_than_mask,
    load,
    maximum,
    multiply_add,
    select_less_than,
    splat_like,
    sqrt,
    store,
)
from .extents import KTH_DISTANCE, TIE_RATIO, compute_edge_rank, store_extent
from .kdtree import START, STOP, KDTree, compute_box_distances
from .neighbour_lists import NeighbourLists, finalize_lists

_ALL_LANES = (1 << LANES) - 1


@kernel
def sweep_neighbours(
    tree: KDTree, queries: np.ndarray, leaf_indices: np.ndarray, self_offset: int, k: int, lists: NeighbourLists
) -> tuple[np.ndarray, NeighbourLists]:
    """Like `list_neighbours`. If `lists` has no room beyond one query, it computes only the extents, of all queries."""
    points, duplicate_counts = tree.points, tree.duplicate_counts
    point_count = len(points)
    other_row_count = len(tree.point_indices) - (self_offset >= 0)
    extents = np.empty((len(queries), 3), np.float64)
    query_vectors = allocate_vectors(points.shape[1], np.float64)
    squared_distances = allocate_vectors(point_count + 4, np.float64)
    kept_points = np.empty(point_count + 4, np.int64)
    weights = np.empty(point_count + 4, np.float64)
    edge_ranks = allocate_vectors(1, np.float64)
    counts_below = allocate_vectors(1, np.float64)
    band_indices = np.empty(LANES * point_count, np.int32)
    band_sizes = np.empty(LANES, np.int64)
    scratch_squares = np.empty(point_count, np.float64)
    scratch_weights = np.empty(point_count, np.float64)
    first_query = as_int64(0)
    while first_query < len(queries):
        lane_count = as_int64(1)  # group only queries close enough to share an initial bound
        while (
            lane_count < min(LANES, len(queries) - first_query)
            and (leaf_indices[first_query + lane_count] - leaf_indices[first_query]) * LANES < k
        ):
            lane_count += 1
        _fill_lanes(query_vectors, queries, first_query, lane_count)
        for lane in range(LANES):
            query_index = first_query + min(lane, lane_count - 1)  # unused lanes repeat the last query
            duplicate_count = duplicate_counts[self_offset + query_index] - 1 if self_offset >= 0 else 0
            edge_ranks[lane] = compute_edge_rank(duplicate_count, other_row_count, k) + (self_offset >= 0)
            band_sizes[lane] = 0
        rank = load(edge_ranks, 0)

        # The first pass gets a bound from the adjacent points in the tree's order; the second scans all points.
        start = max(min(leaf_indices[first_query] * LANES - k, point_count - 2 * (k + LANES)), 0)
        stop = min(start + 2 * (k + LANES), point_count)
        low = high = splat_like(rank, np.inf)
        kept_count = as_int64(0)
        for pass_index in range(2):
            if pass_index == 0 and 2 * (stop - start) > point_count:
                continue
            start, stop = (start, stop) if pass_index == 0 else (as_int64(0), point_count)
            kept_count = _collect_within_bound(
                tree,
                query_vectors,
                high * splat_like(rank, TIE_RATIO),
                start,
                stop,
                squared_distances,
                kept_points,
                weights,
            )
            low, high = _bisect_ranked_distance(squared_distances, weights, kept_count, rank, high, 4 + 3 * pass_index)

        # The band of distances between the two bounds is resolved lane by lane.
        upper_bound = high * splat_like(rank, TIE_RATIO)
        count_below = splat_like(rank, 0.0)
        for i in range(kept_count):
            squared_distance = load(squared_distances, i * LANES)
            count_below = count_below + select_less_than(
                squared_distance, low, splat_like(rank, weights[i]), splat_like(rank, 0.0)
            )
            lane_bits = _ALL_LANES & ~(
                less_than_mask(squared_distance, low) | less_than_mask(upper_bound, squared_distance)
            )
            while lane_bits:
                lane = find_lowest_bit(lane_bits)
                lane_bits &= lane_bits - 1
                band_indices[as_unsigned(lane * point_count + band_sizes[lane])] = i
                band_sizes[lane] += 1
        store(counts_below, 0, count_below)
        for lane in range(lane_count):
            for i in range(band_sizes[lane]):
                index = band_indices[lane * point_count + i]
                scratch_squares[i] = squared_distances[index * LANES + lane]
                scratch_weights[i] = weights[index]
            edge_square = select_kth_smallest(
                scratch_squares, scratch_weights, band_sizes[lane], edge_ranks[lane] - counts_below[lane]
            )
            row_count = counts_below[lane] - (self_offset >= 0)
            for i in range(band_sizes[lane]):
                index = band_indices[lane * point_count + i]
                row_count += weights[index] * (squared_distances[index * LANES + lane] <= edge_square * TIE_RATIO)
            duplicate_count = duplicate_counts[self_offset + first_query + lane] - 1 if self_offset >= 0 else 0
            store_extent(
                extents,
                first_query + lane,
                edge_square,
                np.int64(row_count),
                duplicate_count,
                compute_edge_rank(duplicate_count, other_row_count, k),
                k,
            )
            start = lists.starts[first_query + lane]
            if len(lists.point_indices) > point_count:
                if start + kept_count > len(lists.point_indices):
                    return extents[: first_query + lane], finalize_lists(lists, first_query + lane)
                self_index = self_offset + first_query + lane if self_offset >= 0 else -1
                start = _append_neighbours(
                    lists,
                    start,
                    squared_distances,
                    lane,
                    kept_points,
                    weights,
                    kept_count,
                    edge_square * TIE_RATIO * (duplicate_count < k),
                    self_index,
                )
            lists.starts[first_query + lane + 1] = start
        first_query += lane_count
    return extents, finalize_lists(lists, len(queries))


@leaf_helper
def _append_neighbours(
    lists: NeighbourLists,
    list_end: int,
    squared_distances: np.ndarray,
    lane: int,
    kept_points: np.ndarray,
    weights: np.ndarray,
    kept_count: int,
    bound: float,
    self_index: int,
) -> int:
    """Append one lane's points up to the squared distance `bound`, and return the new end of the lists."""
    for i in range(kept_count):
        index = as_unsigned(list_end)
        squared_distance = squared_distances[as_unsigned(i * LANES + lane)]
        lists.point_indices[index] = kept_points[i]
        lists.distances[index] = squared_distance
        lists.weights[index] = weights[i] - (kept_points[i] == self_index)
        list_end += squared_distance <= bound
    return list_end


@kernel
def sum_by_sweep(
    tree: KDTree, queries: np.ndarray, self_offset: int, extents: np.ndarray, values: np.ndarray, distance_factor: float
) -> np.ndarray:
    """Return the same sums as `sum_over_lists`, recomputing the distances instead of reading stored lists."""
    point_count, column_count = tree.points.shape
    sums = np.empty(len(queries), np.float64)
    query_vectors = allocate_vectors(column_count, np.float64)
    squared_distances = allocate_vectors(point_count + 4, np.float64)
    kept_points = np.empty(point_count + 4, np.int64)
    weights = np.empty(point_count + 4, np.float64)
    scratch = allocate_vectors(1, np.float64)
    for first_query in range(0, len(queries), LANES):
        lane_count = min(LANES, len(queries) - first_query)
        _fill_lanes(query_vectors, queries, first_query, lane_count)
        for lane in range(LANES):
            kth_distance = extents[first_query + min(lane, lane_count - 1), KTH_DISTANCE]
            scratch[lane] = kth_distance * kth_distance * TIE_RATIO
        bound = load(scratch, 0)
        total = zero = splat_like(bound, 0.0)
        kept_count = _collect_within_bound(
            tree, query_vectors, bound, as_int64(0), point_count, squared_distances, kept_points, weights
        )
        for i in range(kept_count):
            squared_distance = load(squared_distances, i * LANES)
            term = splat_like(bound, values[as_unsigned(kept_points[i])])
            if distance_factor:
                term = maximum(term, sqrt(squared_distance) * splat_like(bound, distance_factor))
            total = total + select_less_than(bound, squared_distance, zero, term * splat_like(bound, weights[i]))
        store(scratch, 0, total)
        for lane in range(lane_count):
            self_value = values[self_offset + first_query + lane] if self_offset >= 0 else 0.0
            sums[first_query + lane] = scratch[lane] - self_value
    return sums


@leaf_helper
def _fill_lanes(query_vectors: np.ndarray, queries: np.ndarray, first_query: int, lane_count: int) -> None:
    for column_index in range(queries.shape[1]):
        for lane in range(LANES):
            query_vectors[column_index * LANES + lane] = queries[first_query + min(lane, lane_count - 1), column_index]


@leaf_helper
def _collect_within_bound(
    tree: KDTree,
    query_vectors: np.ndarray,
    bound: Any,
    start: int,
    stop: int,
    squared_distances: np.ndarray,
    kept_points: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Collect the points from `start` to `stop` that are within some lane's `bound`, and return their count."""
    points = tree.points
    duplicate_counts = tree.duplicate_counts
    nodes = tree.nodes
    column_count = points.shape[1]
    node = kept_count = 0
    while node < len(nodes):
        block_count = nodes[node, STOP] - nodes[node, START]
        first_point = max(nodes[node, START] * LANES, start)
        point_stop = min(nodes[node, STOP] * LANES, stop)
        if (
            first_point < point_stop
            and less_than_mask(bound, compute_box_distances(tree.boxes, node, query_vectors, column_count))
            != _ALL_LANES
        ):
            if block_count > 2:
                node += 1
                continue
            for index in range(first_point, point_stop, 4):
                second_index = min(index + 1, point_stop - 1)
                third_index = min(index + 2, point_stop - 1)
                fourth_index = min(index + 3, point_stop - 1)
                a = b = c = d = splat_like(bound, 0.0)
                for column_index in range(column_count):
                    query_vector = load(query_vectors, column_index * LANES)
                    a = _add_squared_difference(a, query_vector, points[as_unsigned(index), column_index])
                    b = _add_squared_difference(b, query_vector, points[as_unsigned(second_index), column_index])
                    c = _add_squared_difference(c, query_vector, points[as_unsigned(third_index), column_index])
                    d = _add_squared_difference(d, query_vector, points[as_unsigned(fourth_index), column_index])
                block_distances = (a, b, c, d)
                for i in range(4):
                    store(squared_distances, kept_count * LANES, block_distances[i])
                    kept_points[as_unsigned(kept_count)] = index + i
                    weights[as_unsigned(kept_count)] = duplicate_counts[as_unsigned(min(index + i, point_stop - 1))]
                    kept_count += (index + i < point_stop) & (less_than_mask(bound, block_distances[i]) != _ALL_LANES)
        node += 2 * block_count - 1
    return kept_count


@leaf_helper
def _add_squared_difference(total: Any, query_vector: Any, value: float) -> Any:
    difference = query_vector - splat_like(query_vector, value)
    return multiply_add(difference, difference, total)


@leaf_helper
def _bisect_ranked_distance(
    squared_distances: np.ndarray, weights: np.ndarray, kept_count: int, rank: Any, bound: Any, iteration_count: int
) -> Any:
    """Return, in each lane, lower and upper bounds on the squared distance at `rank`, which is at most `bound`."""
    low = high = zero = splat_like(rank, 0.0)
    for i in range(kept_count):
        high = maximum(high, load(squared_distances, i * LANES))
    high = select_less_than(bound, high, bound, high)
    for _ in range(iteration_count):
        midpoint, row_count = (low + high) * splat_like(rank, 0.5), zero
        for i in range(kept_count):
            row_count = row_count + select_less_than(
                midpoint, load(squared_distances, i * LANES), zero, splat_like(rank, weights[i])
            )
        low = select_less_than(row_count, rank, midpoint, low)
        high = select_less_than(row_count, rank, high, midpoint)
    return low, high
