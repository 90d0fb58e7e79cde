"""How strongly each attribute depends on a set of others, for all attributes at once.

The set's space is cut into equally full cells by repeated median splits. An attribute that is independent of
the set has the same distribution in every cell. Neyman's smooth test checks that, on four cosines of its rank.
"""

import math
from typing import Any

import numpy as np

from ..compiler.jit import kernel, leaf_helper
from ..compiler.numerics import allocate_vectors, as_int64, as_unsigned
from ..compiler.short_integers import MAX_BYTE, MAX_TERM_COUNT, add_bytes, convert_to_floats, create_short_zeros
from ..compiler.simd import LANES, count_bits, load, maximum, multiply_add, splat, sqrt, store

COSINE_COUNT = 4
COSINE_UNIT = MAX_BYTE / math.sqrt(2)  # rounding to 8 bits adds 1e-5 to a cosine's variance of 1
_TILE_SIZE = COSINE_COUNT * LANES
_MIN_CELL_ROWS = 6
_MAX_DEPTH = 7  # cell numbers must fit a uint8


def compute_cosine_basis(rank: np.ndarray) -> np.ndarray:
    """Orthonormal functions of the ranks (attributes by rows), by (tile of attributes, row, cosine, lane)."""
    column_count, row_count = rank.shape
    angles = np.pi * np.outer((np.arange(row_count) + 0.5) / row_count, np.arange(1, COSINE_COUNT + 1))
    cosines_by_rank = np.rint(MAX_BYTE * np.cos(angles)).astype(np.int8).view(f"V{COSINE_COUNT}")[:, 0]
    tiled_ranks = np.resize(rank, (math.ceil(column_count / LANES), LANES, row_count)).transpose(0, 2, 1)
    cosines = cosines_by_rank.take(tiled_ranks).view(np.int8).reshape(-1, row_count, LANES, COSINE_COUNT)
    return np.stack(np.unstack(cosines, axis=3), axis=2)


def compute_dependence(row_order: np.ndarray, basis: np.ndarray, subspaces: np.ndarray) -> np.ndarray:
    """For equally large sets, a z-score by (set, attribute): about standard normal under independence.

    It is the largest over the depths of splitting, since few cells see a trend best and many see a pattern.
    """
    column_count, row_count = row_order.shape
    depth = min(max(int(math.log2(row_count / _MIN_CELL_ROWS)), 1), _MAX_DEPTH)
    z_scores = np.empty((len(subspaces), len(basis) * LANES), np.float32)
    _compute_z_scores(row_order, basis, np.ascontiguousarray(subspaces, np.int64), depth, z_scores)
    return z_scores[:, :column_count]


@kernel
def _compute_z_scores(
    row_order: np.ndarray, basis: np.ndarray, subspaces: np.ndarray, depth: int, z_scores: np.ndarray
) -> None:
    row_count, leaf_count = row_order.shape[1], 1 << depth
    # Cells are numbered as in a heap: cell c splits into 2c and 2c + 1.
    cell_sizes, cell_weights = np.empty(2 * leaf_count, np.int64), np.empty(2 * leaf_count, np.float32)
    for cell in range(1, 2 * leaf_count):
        cell_sizes[cell] = row_count if cell == 1 else (cell_sizes[cell >> 1] + (cell & 1)) // 2
        cell_weights[cell] = 1 / (cell_sizes[cell] * COSINE_UNIT**2)
    rows_by_leaf = np.empty((len(subspaces), row_count), np.uint32)
    row_cells, counters = np.empty(row_count, np.uint8), np.empty(2 * leaf_count, np.int64)
    for index in range(len(subspaces)):
        _sort_by_leaf(row_order, subspaces[index], depth, cell_sizes, row_cells, counters, rows_by_leaf[index])

    cell_sums = allocate_vectors(2 * leaf_count * COSINE_COUNT, np.float32)
    for tile in range(len(basis)):
        for index in range(len(subspaces)):
            rows, start, z_score = rows_by_leaf[index], as_int64(0), splat(-np.inf)
            for level in range(depth, 0, -1):
                chi_square = splat(0)
                for cell in range(1 << level, 2 << level):
                    sums = splat(0), splat(0), splat(0), splat(0)
                    if level == depth:
                        stop = start + cell_sizes[cell]
                        while start < stop:
                            run_stop = min(start + MAX_TERM_COUNT, stop)
                            sums = _add_rows(sums, basis, tile * row_count, rows, start, run_stop)
                            start = run_stop
                    else:
                        sums = _add_cosines(sums, cell_sums, 2 * cell * _TILE_SIZE)
                        sums = _add_cosines(sums, cell_sums, (2 * cell + 1) * _TILE_SIZE)
                    square_sum = _store_cosines(sums, cell_sums, cell * _TILE_SIZE)
                    chi_square = multiply_add(square_sum, splat(cell_weights[cell]), chi_square)
                z_score = maximum(_normalize_chi_square(chi_square, COSINE_COUNT * ((1 << level) - 1)), z_score)
            store(z_scores, (index * len(basis) + tile) * LANES, z_score)


@leaf_helper
def _sort_by_leaf(
    row_order: np.ndarray,
    subspace: np.ndarray,
    depth: int,
    cell_sizes: np.ndarray,
    row_cells: np.ndarray,
    counters: np.ndarray,
    rows_by_leaf: np.ndarray,
) -> None:
    """Split at the medians of the subspace's columns in turn, and list the rows cell by cell."""
    for row in range(len(row_cells)):
        row_cells[row], rows_by_leaf[row] = 1, row_order[subspace[0], row]
    if len(subspace) == 1:
        return
    for cell in range(1 << depth):
        counters[cell] = cell_sizes[2 * cell]
    for level in range(depth):
        column = subspace[level % len(subspace)]
        for position in range(len(row_cells)):
            row = row_order[as_unsigned(column), position]
            own_cell = row_cells[row]
            counters[own_cell] -= 1
            row_cells[row] = 2 * own_cell + (counters[own_cell] < 0)
    start = 0
    for cell in range(1 << depth, 2 << depth):
        counters[cell] = start
        start += cell_sizes[cell]
    for row in range(len(row_cells)):
        rows_by_leaf[as_unsigned(counters[row_cells[row]])] = row
        counters[row_cells[row]] += 1


@leaf_helper
def _add_rows(sums: Any, basis: np.ndarray, first_row: int, rows: np.ndarray, start: int, stop: int) -> Any:
    first = second = third = fourth = create_short_zeros()
    for position in range(start, stop):
        offset = (first_row + rows[as_unsigned(position)]) * _TILE_SIZE
        first, second = add_bytes(first, basis, offset), add_bytes(second, basis, offset + LANES)
        third, fourth = add_bytes(third, basis, offset + 2 * LANES), add_bytes(fourth, basis, offset + 3 * LANES)
    return (
        sums[0] + convert_to_floats(first),
        sums[1] + convert_to_floats(second),
        sums[2] + convert_to_floats(third),
        sums[3] + convert_to_floats(fourth),
    )


@leaf_helper
def _add_cosines(sums: Any, array: np.ndarray, offset: int) -> Any:
    return (
        sums[0] + load(array, offset),
        sums[1] + load(array, offset + LANES),
        sums[2] + load(array, offset + 2 * LANES),
        sums[3] + load(array, offset + 3 * LANES),
    )


@leaf_helper
def _store_cosines(sums: Any, array: np.ndarray, offset: int) -> Any:
    """Also returns the sum of their squares."""
    first, second, third, fourth = sums
    store(array, offset, first)
    store(array, offset + LANES, second)
    store(array, offset + 2 * LANES, third)
    store(array, offset + 3 * LANES, fourth)
    return multiply_add(first, first, second * second) + multiply_add(third, third, fourth * fourth)


@leaf_helper
def _normalize_chi_square(chi_square: Any, degrees_of_freedom: int) -> Any:
    """Wilson and Hilferty: the cube root of a chi-square is nearly normal."""
    ratio, variance = maximum(chi_square * splat(1 / degrees_of_freedom), splat(1e-6)), 2 / (9 * degrees_of_freedom)
    fourth_root = sqrt(sqrt(ratio))
    root = fourth_root * sqrt(sqrt(fourth_root))
    for _ in range(2):  # Halley's method
        cube = root * root * root
        root = root * (cube + ratio + ratio) / (cube + cube + ratio)
    return (root - splat(1 - variance)) * splat(1 / np.sqrt(variance))


@kernel
def find_biased_parities(
    bits: np.ndarray,  # binary indicators of the attributes, by (word of 64 rows, indicator)
    excluded_pairs: np.ndarray,  # by (indicator, indicator): whether the two may not be in one set
    range_start: int,
    range_stop: int,
    biases: np.ndarray,  # result by indicator: the largest bias of a set that starts with it
    best_sets: np.ndarray,  # result by (indicator, member): that set
) -> None:
    """Try all sets whose first indicator is in a range. The bias is |rows of odd parity - half of the rows|."""
    (word_count, indicator_count), last_member = bits.shape, best_sets.shape[1] - 1
    members, parity = np.empty(last_member, np.int64), np.empty((last_member, word_count), np.uint64)
    odd_excess = np.empty(indicator_count, np.int64)
    member_index, members[0] = 0, range_start - 1
    while member_index >= 0:
        members[member_index] += 1
        indicator = members[member_index]
        if indicator >= (indicator_count if member_index else range_stop):
            member_index -= 1
            continue
        is_allowed = True
        for earlier_index in range(member_index):
            is_allowed &= not excluded_pairs[members[earlier_index], indicator]
        if not is_allowed:
            continue
        for word in range(word_count):
            parity[member_index, word] = bits[word, indicator] ^ (
                parity[member_index - 1, word] if member_index else np.uint64(0)
            )
        if member_index < last_member - 1:
            member_index += 1
            members[member_index] = indicator
            continue
        for last_indicator in range(indicator + 1, indicator_count):
            odd_excess[np.uint64(last_indicator)] = -32 * word_count
        for word in range(word_count):
            partial_parity, word_bits = parity[member_index, word], bits[word]
            for last_indicator in range(indicator + 1, indicator_count):
                odd_excess[np.uint64(last_indicator)] += count_bits(
                    partial_parity ^ word_bits[np.uint64(last_indicator)]
                )
        first_indicator = members[0]
        for last_indicator in range(indicator + 1, indicator_count):
            if abs(odd_excess[last_indicator]) > biases[first_indicator]:
                is_allowed = True
                for earlier_index in range(last_member):
                    is_allowed &= not excluded_pairs[members[earlier_index], last_indicator]
                if is_allowed:
                    biases[first_indicator] = abs(odd_excess[last_indicator])
                    best_sets[first_indicator, last_member] = last_indicator
                    for earlier_index in range(last_member):
                        best_sets[first_indicator, earlier_index] = members[earlier_index]
