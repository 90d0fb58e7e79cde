"""Monte Carlo slices of subspaces, and each slice's deviation from its reference column's marginal distribution.

A slice is a bit mask over the reference column's sort order. Sixteen masks with the same reference column, from any
subspaces, are tested in parallel, one per SIMD lane.
"""

import math

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import allocate_vectors, as_int64, as_unsigned
from ..compiler.randomness import draw_integer, mix_state
from ..compiler.simd import (
    EXPONENT_BIAS,
    EXPONENT_UNIT,
    LANES,
    count_bits,
    count_lane_bits,
    in_range_mask,
    load,
    maximum,
    minimum,
    multiply_add,
    pop_lowest_bits,
    select_by_bit,
    splat,
    store,
)
from .ranks import ColumnRanks, keep_complete_rows

MAX_DRAW_ATTEMPTS = 8  # dependent columns leave many slices nearly empty; such a draw is repeated
MIN_SLICE_ROWS = 10
_MAX_SPARSE_ALPHA = 0.25  # for larger slices, visiting every row is faster than visiting the set bits


def compute_slice_deviations(
    ranks: ColumnRanks, subspaces: np.ndarray, draw_range: range, alpha: float, seed: int, keep_slices: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw slices of subspaces of equal size, each among the rows that are complete in the subspace.

    Returns each draw's Kolmogorov-Smirnov statistic (NaN if its slice stayed too small), each subspace's number of
    complete rows and, with `keep_slices`, an array of shape (subspaces, draws, rows) that is 0 outside the slice
    and one plus the reference column's position in the subspace inside it.
    """
    subspaces = np.ascontiguousarray(subspaces, dtype=np.int64)
    row_count = ranks.order.shape[1]
    statistics = np.full((len(subspaces), len(draw_range)), np.nan, np.float32)
    complete_counts = np.full(len(subspaces), row_count)
    slices = np.zeros((*statistics.shape, row_count if keep_slices else 0), np.uint16)
    has_missing = (ranks.valid_counts < row_count)[subspaces].any(axis=1)
    common_arguments = (draw_range.start, alpha, seed, statistics, slices)
    _draw_slices(*ranks[:3], row_count, subspaces, subspaces, np.flatnonzero(~has_missing), *common_arguments)
    if has_missing.any():
        array_rows = np.tile(np.arange(subspaces.shape[1]), (len(subspaces), 1))
        complete_ranks = [np.empty((subspaces.shape[1], row_count), array.dtype) for array in ranks[:3]]
        for subspace_index in np.flatnonzero(has_missing)[:, None]:
            complete_counts[subspace_index] = complete_count = keep_complete_rows(
                ranks.order, ranks.run_end_mask, ranks.valid_counts, subspaces[subspace_index[0]], *complete_ranks
            )
            _draw_slices(*complete_ranks, complete_count, array_rows, subspaces, subspace_index, *common_arguments)
    return statistics, complete_counts, slices


def compute_null_deviation(row_count: np.ndarray | int, alpha: float) -> np.ndarray:
    """Return the expected statistic of independent continuous columns: Kolmogorov's limit, corrected to first order."""
    slice_size = np.maximum(alpha * np.asarray(row_count), 1)
    return math.sqrt(math.pi / 2) * math.log(2) * np.sqrt((1 - alpha) / slice_size) - 1 / (6 * slice_size)


@kernel
def _draw_slices(
    order: np.ndarray,
    rank: np.ndarray,
    run_end_mask: np.ndarray,
    row_count: int,
    array_rows: np.ndarray,  # for each subspace, the rows of the rank arrays that hold its columns
    subspaces: np.ndarray,
    subspace_indices: np.ndarray,
    first_draw: int,
    alpha: float,
    seed: int,
    statistics: np.ndarray,
    slices: np.ndarray,
) -> None:
    if row_count < 2:
        return
    subspace_size = array_rows.shape[1]
    draw_count = statistics.shape[1]
    word_count = (row_count + 63) // 64
    block_width = min(row_count, max(2, int(row_count * alpha ** (1 / (subspace_size - 1)) + 0.5)))
    min_slice_size = max(2, min(MIN_SLICE_ROWS, int(row_count * alpha / 2)))

    # Draws are grouped by reference column, so that other columns' ranks are gathered into its order only once.
    # `first_use` and `next_use` form a linked list per column of its (subspace, position) occurrences.
    first_use = np.empty(len(order), np.int64)
    next_use = np.empty(len(subspace_indices) * subspace_size, np.int64)
    gathered_for = np.empty(len(order), np.int64)
    for column_index in range(len(order)):
        first_use[column_index] = gathered_for[column_index] = -1
    for use_index in range(len(next_use)):
        column_index = array_rows[subspace_indices[use_index // subspace_size], use_index % subspace_size]
        next_use[use_index] = first_use[column_index]
        first_use[column_index] = use_index
    gathered_ranks = np.empty((len(order), word_count * 64), rank.dtype)
    slice_mask = np.empty(word_count, np.uint64)
    lane_masks = allocate_vectors(2 * word_count, np.uint32)
    sparse_word_mask = np.empty(2 * word_count, np.bool_)
    slice_sizes = np.empty(LANES, np.float32)
    lane_statistics = np.empty(LANES, np.float32)
    lane_subspaces, lane_draws = np.empty(LANES, np.int64), np.empty(LANES, np.int64)
    own_draws, own_states = np.empty(draw_count, np.int64), np.empty(draw_count + 1, np.uint64)

    for reference_column in range(len(order)):
        use_index, lane = first_use[reference_column], as_int64(0)
        if use_index < 0:
            continue
        _select_sparse_words(run_end_mask[reference_column], row_count, alpha <= _MAX_SPARSE_ALPHA, sparse_word_mask)
        while use_index >= 0:
            subspace_index = subspace_indices[use_index // subspace_size]
            reference_position = use_index % subspace_size
            key = np.uint64(seed)
            for position in range(subspace_size):
                key = mix_state(key, subspaces[subspace_index, position])
                column_index = array_rows[subspace_index, position]
                if position != reference_position and gathered_for[column_index] != reference_column:
                    gathered_for[column_index] = reference_column
                    _gather_ranks(rank[column_index], order[reference_column], row_count, gathered_ranks[column_index])
            own_count = 0
            for draw_index in range(draw_count):
                state = mix_state(key, first_draw + draw_index)
                own_draws[as_unsigned(own_count)], own_states[as_unsigned(own_count)] = draw_index, state
                own_count += draw_integer(state, subspace_size) == reference_position
            use_index = next_use[use_index]
            # After the column's last draw, one more step tests the lanes that remain.
            for own_index in range(own_count + (use_index < 0)):
                slice_size, state = 0, own_states[own_index]
                for _ in range(MAX_DRAW_ATTEMPTS if own_index < own_count else 0):
                    state = mix_state(state, subspace_size)
                    slice_size = _intersect_random_blocks(
                        gathered_ranks,
                        array_rows,
                        subspace_index,
                        reference_position,
                        state,
                        row_count,
                        block_width,
                        slice_mask,
                    )
                    if slice_size >= min_slice_size:
                        break
                if slice_size >= min_slice_size:
                    draw_index = own_draws[own_index]
                    for word_index in range(word_count):
                        word = slice_mask[word_index]
                        lane_masks[as_unsigned(2 * word_index * LANES + lane)] = word
                        lane_masks[as_unsigned((2 * word_index + 1) * LANES + lane)] = word >> np.uint64(32)
                    for rank_index in range(min(row_count, slices.shape[2])):
                        in_slice = slice_mask[rank_index >> 6] >> np.uint64(rank_index & 63) & 1
                        row_index = order[reference_column, rank_index]
                        slices[subspace_index, draw_index, row_index] = (reference_position + 1) * in_slice
                    slice_sizes[lane], lane_subspaces[lane], lane_draws[lane] = slice_size, subspace_index, draw_index
                    lane += 1
                if lane == LANES or (lane and own_index == own_count):
                    run_ends = run_end_mask[reference_column]
                    _compute_ks_statistics(
                        lane_masks, slice_sizes, run_ends, sparse_word_mask, row_count, lane, lane_statistics
                    )
                    for i in range(lane):
                        statistics[lane_subspaces[i], lane_draws[i]] = lane_statistics[i]
                    lane = as_int64(0)


@leaf_helper
def _gather_ranks(rank: np.ndarray, order: np.ndarray, row_count: int, gathered_ranks: np.ndarray) -> None:
    for rank_index in range(row_count):
        gathered_ranks[rank_index] = rank[order[rank_index]]
    for rank_index in range(row_count, len(gathered_ranks)):
        gathered_ranks[rank_index] = row_count  # padding, outside every block


@leaf_helper
def _intersect_random_blocks(
    gathered_ranks: np.ndarray,
    array_rows: np.ndarray,
    subspace_index: int,
    reference_position: int,
    state: np.uint64,
    row_count: int,
    block_width: int,
    slice_mask: np.ndarray,
) -> int:
    """Set `slice_mask` to the intersection of a random rank block of each non-reference column; return its size."""
    slice_size = 0
    for block_index in range(array_rows.shape[1] - 1):
        position = block_index + (block_index >= reference_position)
        block_start = draw_integer(mix_state(state, position), row_count - block_width + 1)
        row_offset = array_rows[as_unsigned(subspace_index), as_unsigned(position)] * gathered_ranks.shape[1]
        initial_bits = np.uint64(0) if block_index else ~np.uint64(0)
        slice_size = 0
        for word_index in range(len(slice_mask)):
            word = slice_mask[word_index] | initial_bits
            word &= in_range_mask(gathered_ranks, row_offset + 64 * word_index, block_start, block_width)
            slice_mask[word_index] = word
            slice_size += count_bits(word)
    return slice_size


@leaf_helper
def _select_sparse_words(
    run_end_mask: np.ndarray, row_count: int, is_sparse: bool, sparse_word_mask: np.ndarray
) -> None:
    """Mark the 32-row words without tied values, in which the CDFs' difference has its extremes at the slice's rows."""
    for word_index in range((row_count + 31) // 32):
        is_untied = is_sparse
        for rank_index in range(max(32 * word_index - 1, 0), min(32 * word_index + 32, row_count)):
            is_untied &= run_end_mask[as_unsigned(rank_index)]
        sparse_word_mask[word_index] = is_untied


@leaf_helper
def _compute_ks_statistics(
    lane_masks: np.ndarray,
    slice_sizes: np.ndarray,
    run_end_mask: np.ndarray,
    sparse_word_mask: np.ndarray,
    row_count: int,
    used_lanes: int,
    lane_statistics: np.ndarray,
) -> None:
    """Scan the reference column in sort order for the largest difference of each slice's CDF from the marginal."""
    for lane in range(used_lanes, LANES):
        slice_sizes[lane] = 1
        for word_index in range((row_count + 31) // 32):
            lane_masks[as_unsigned(word_index * LANES + lane)] = 0
    mask_words = lane_masks.view(np.float32)
    one = splat(1)
    negative_fraction = load(slice_sizes, 0) / splat(-row_count)
    exponent_slope = negative_fraction / splat(EXPONENT_UNIT)
    slice_count = max_difference = min_difference = zero = splat(0)
    max_before_row = splat(-np.inf)  # the largest difference just before a row of the slice
    for word_index in range((row_count + 31) // 32):
        current_words = load(mask_words, word_index * LANES)
        bit_count = min(32, row_count - 32 * word_index)
        seen_count = splat(32 * word_index)
        if sparse_word_mask[word_index]:
            max_difference = maximum(max_difference, multiply_add(seen_count, negative_fraction, slice_count))
            offset = multiply_add(seen_count - splat(EXPONENT_BIAS), negative_fraction, slice_count)
            slice_count = slice_count + count_lane_bits(current_words)
            has_bits = True
            while has_bits:
                current_words, exponents, has_bits = pop_lowest_bits(current_words)
                difference = multiply_add(exponents, exponent_slope, offset)
                max_before_row = maximum(difference, max_before_row)  # NaN, for no row, is ignored
                min_difference = minimum(difference, min_difference)
                offset = offset + one
            continue
        for bit in range(bit_count):
            if run_end_mask[as_unsigned(max(32 * word_index + bit - 1, 0))]:  # CDFs are compared only between ties
                difference = multiply_add(seen_count, negative_fraction, slice_count)
                max_difference = maximum(max_difference, difference)
                min_difference = minimum(min_difference, difference)
            slice_count = select_by_bit(current_words, bit, slice_count + one, slice_count)
            seen_count = seen_count + one
    max_difference = maximum(max_difference, max_before_row + one + negative_fraction)
    store(lane_statistics, 0, maximum(max_difference, zero - min_difference) / load(slice_sizes, 0))
