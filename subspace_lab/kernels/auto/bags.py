"""The mean distance to the nearest of a few random rows, for three sizes of "a few" in one pass.

The reference rows are partitioned into nested bags. The distance in a small bag is large for any row in a
sparse region, even one in a small cluster; the distance in a large bag is large only for an isolated row.
The suffixes _a and _b denote the two SIMD vectors of a block.
"""

from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import allocate_vectors
from ..compiler.simd import ACCUMULATOR_COUNT, LANES, load, minimum, multiply_add, splat, sqrt, store

BLOCK_ROW_COUNT = 2 * LANES  # rows that are scored side by side
SMALL_BAG_SIZE = 4
_MIN_SMALL_BAG_ROWS = 512  # enough small bags; each costs a square root, which takes longer than its distances


@kernel
def compute_bag_distances(
    columns: np.ndarray,  # float32 attributes by rows, a whole number of blocks long
    subspace: np.ndarray,
    subsample: np.ndarray,  # float32 rows by the subspace's attributes; whole large bags
    source_rows: np.ndarray,  # which row of `columns` each subsample row is, or empty: no row is its own neighbour
    medium_bag_size: int,  # each bag is a multiple of the next smaller
    large_bag_size: int,
    first_block: int,  # the range of blocks to score
    stop_block: int,
    distances: np.ndarray,  # float32 result, by (bag, row); NaN for a row with a missing value
) -> None:
    column_count, row_count = len(subspace), columns.shape[1]
    block, small_bag_rows = (
        allocate_vectors(2 * column_count, np.float32),
        min(len(subsample), max(_MIN_SMALL_BAG_ROWS, len(subsample) // 16 * SMALL_BAG_SIZE)),
    )
    # Read at a shifted index, this starts one lane's sum at infinity.
    self_mask = np.empty(2 * BLOCK_ROW_COUNT + 2, np.float32)
    for offset in range(len(self_mask)):
        self_mask[offset] = np.inf if offset == BLOCK_ROW_COUNT else 0
    infinity, zero = splat(np.inf), splat(0)
    for block_start in range(first_block * BLOCK_ROW_COUNT, stop_block * BLOCK_ROW_COUNT, BLOCK_ROW_COUNT):
        for lane_start in range(0, BLOCK_ROW_COUNT, LANES):
            missing_marker = zero
            for column_index in range(column_count):
                values = load(columns, subspace[column_index] * row_count + block_start + lane_start)
                missing_marker = multiply_add(values, zero, missing_marker)
                store(block, column_index * BLOCK_ROW_COUNT + lane_start, values)
            store(distances, block_start + lane_start, missing_marker)
        small_a = small_b = medium_a = medium_b = large_a = large_b = zero
        for large_start in range(0, len(subsample), large_bag_size):
            large_min_a = large_min_b = infinity
            for medium_start in range(large_start, large_start + large_bag_size, medium_bag_size):
                medium_min_a = medium_min_b = infinity
                for small_start in range(medium_start, medium_start + medium_bag_size, SMALL_BAG_SIZE):
                    a, b = _compute_small_bag_minimum(
                        block, subsample, source_rows, self_mask, block_start, small_start
                    )
                    # The compiler drops each call's unused half, and the rest then fits in registers.
                    if ACCUMULATOR_COUNT < 2 * SMALL_BAG_SIZE:
                        _, b = _compute_small_bag_minimum(
                            block, subsample, source_rows, self_mask, block_start, small_start
                        )
                    medium_min_a, medium_min_b = minimum(a, medium_min_a), minimum(b, medium_min_b)
                    if small_start < small_bag_rows:
                        small_a, small_b = small_a + sqrt(a), small_b + sqrt(b)
                a, b = sqrt(medium_min_a), sqrt(medium_min_b)
                medium_a, medium_b = medium_a + a, medium_b + b
                large_min_a, large_min_b = minimum(a, large_min_a), minimum(b, large_min_b)
            large_a, large_b = large_a + large_min_a, large_b + large_min_b
        missing_a, missing_b = load(distances, block_start), load(distances, block_start + LANES)
        bag_weights = (
            SMALL_BAG_SIZE / small_bag_rows,
            medium_bag_size / len(subsample),
            large_bag_size / len(subsample),
        )
        for scale_index, (a, b) in enumerate(((small_a, small_b), (medium_a, medium_b), (large_a, large_b))):
            bag_weight = splat(bag_weights[scale_index])
            store(distances, scale_index * row_count + block_start, multiply_add(a, bag_weight, missing_a))
            store(distances, scale_index * row_count + block_start + LANES, multiply_add(b, bag_weight, missing_b))


@leaf_helper
def _compute_small_bag_minimum(
    block: np.ndarray,
    subsample: np.ndarray,
    source_rows: np.ndarray,
    self_mask: np.ndarray,
    block_start: int,
    small_start: int,
) -> tuple[Any, Any]:
    """The least squared distance to four subsample rows, for the two halves of a block."""
    a0 = b0 = a1 = b1 = a2 = b2 = a3 = b3 = splat(0)
    if len(source_rows):
        a0, b0 = _load_initial_sums(source_rows, self_mask, block_start, small_start)
        a1, b1 = _load_initial_sums(source_rows, self_mask, block_start, small_start + 1)
        a2, b2 = _load_initial_sums(source_rows, self_mask, block_start, small_start + 2)
        a3, b3 = _load_initial_sums(source_rows, self_mask, block_start, small_start + 3)
    column_count = subsample.shape[1]
    for column_index in range(column_count):
        values_a, values_b, offset = (
            load(block, column_index * BLOCK_ROW_COUNT),
            load(block, column_index * BLOCK_ROW_COUNT + LANES),
            small_start * column_count + column_index,
        )
        a0, b0 = _add_squared_difference(values_a, values_b, subsample.flat[offset], a0, b0)
        a1, b1 = _add_squared_difference(values_a, values_b, subsample.flat[offset + column_count], a1, b1)
        a2, b2 = _add_squared_difference(values_a, values_b, subsample.flat[offset + 2 * column_count], a2, b2)
        a3, b3 = _add_squared_difference(values_a, values_b, subsample.flat[offset + 3 * column_count], a3, b3)
    return minimum(minimum(a0, a1), minimum(a2, a3)), minimum(minimum(b0, b1), minimum(b2, b3))


@leaf_helper
def _load_initial_sums(
    source_rows: np.ndarray, self_mask: np.ndarray, block_start: int, sample_index: int
) -> tuple[Any, Any]:
    shift = BLOCK_ROW_COUNT - min(np.uint64(source_rows.flat[sample_index] - block_start), np.uint64(BLOCK_ROW_COUNT))
    return load(self_mask, np.int64(shift)), load(self_mask, np.int64(shift) + LANES)


@leaf_helper
def _add_squared_difference(values_a: Any, values_b: Any, value: float, a: Any, b: Any) -> tuple[Any, Any]:
    values_a, values_b = values_a - splat(value), values_b - splat(value)
    return multiply_add(values_a, values_a, a), multiply_add(values_b, values_b, b)
