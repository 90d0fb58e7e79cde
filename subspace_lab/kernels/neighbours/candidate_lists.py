"""The candidate neighbours of sixteen queries: one vector of squared distances, a lane per query, for each point."""

from typing import Any

import numpy as np

from ..compiler.jit import leaf_helper
from ..compiler.numerics import as_unsigned
from ..compiler.simd import (
    LANES,
    find_lowest_bit,
    less_than_mask,
    load,
    maximum,
    minimum,
    select_less_than,
    splat,
    store,
)


@leaf_helper
def insert_sorted(k_smallest: np.ndarray, k: int, squared_distances: np.ndarray, start: int, stop: int) -> None:
    """Merge the vectors `start:stop` of `squared_distances` into each lane's sorted `k_smallest`, four at a time."""
    for padding_index in range(3):
        store(squared_distances, (stop + padding_index) * LANES, splat(np.inf))
    for offset in range(start * LANES, stop * LANES, 4 * LANES):
        a = load(squared_distances, offset)
        b = load(squared_distances, offset + LANES)
        c = load(squared_distances, offset + 2 * LANES)
        d = load(squared_distances, offset + 3 * LANES)
        for rank in range(k):
            current = load(k_smallest, rank * LANES)
            current, a = minimum(current, a), maximum(current, a)
            current, b = minimum(current, b), maximum(current, b)
            current, c = minimum(current, c), maximum(current, c)
            current, d = minimum(current, d), maximum(current, d)
            store(k_smallest, rank * LANES, current)


@leaf_helper
def bisect_kth_distance(squared_distances: np.ndarray, kept_count: int, k: int, bound: Any, step_count: int) -> Any:
    """Return, in each lane, a close upper bound on the k-th smallest squared distance."""
    low, high, zero, one = splat(0.0), splat(0.0), splat(0.0), splat(1.0)
    for i in range(kept_count):
        high = maximum(high, load(squared_distances, i * LANES))
    high = minimum(high, bound)
    for _ in range(step_count):
        midpoint, count_below = (low + high) * splat(0.5), zero
        for i in range(kept_count):
            count_below = count_below + select_less_than(load(squared_distances, i * LANES), midpoint, one, zero)
        low = select_less_than(count_below, splat(k), midpoint, low)
        high = select_less_than(count_below, splat(k), high, midpoint)
    return high


@leaf_helper
def filter_by_bound(squared_distances: np.ndarray, kept_points: np.ndarray, kept_count: int, bound: Any) -> int:
    """Keep only the points that are within some lane's `bound`, and return their count."""
    remaining_count = 0
    for i in range(kept_count):
        squared_distance = load(squared_distances, i * LANES)
        store(squared_distances, remaining_count * LANES, squared_distance)
        kept_points[as_unsigned(remaining_count)] = kept_points[i]
        remaining_count += less_than_mask(squared_distance, bound) != 0
    return remaining_count


@leaf_helper
def distribute_to_lanes(
    squared_distances: np.ndarray,
    kept_points: np.ndarray,
    kept_count: int,
    bound: Any,
    candidates: np.ndarray,
    candidate_counts: np.ndarray,
) -> None:
    """Convert the kept vectors into one list of candidate points per lane."""
    lane_capacity = len(candidates) // LANES
    for lane in range(LANES):
        candidate_counts[lane] = 0
    for padding_index in range(3):
        store(squared_distances, (kept_count + padding_index) * LANES, splat(np.inf))
    for i in range(0, kept_count, 4):  # four masks per word: fewer loop exits to mispredict
        lane_bits = 0
        for vector_offset in range(4):
            lane_bits |= less_than_mask(load(squared_distances, (i + vector_offset) * LANES), bound) << (
                vector_offset * LANES
            )
        while lane_bits:
            bit = find_lowest_bit(lane_bits)
            lane_bits &= lane_bits - 1
            lane = bit & (LANES - 1)
            candidates[as_unsigned(lane * lane_capacity + candidate_counts[lane])] = kept_points[
                as_unsigned(i + (bit >> 4))
            ]
            candidate_counts[lane] += 1
