"""Exact Corr of two columns in O(N log N).

Corr is the inner product of the double-centred matrices max(x_i, x_j) / N and max(y_i, y_j) / N. In ascending order
of x, the sum of their products needs only the count and the sum of the earlier y below each y. These prefix sums are
kept in a 16-ary tree, in which a query reads one number per level and an update adds one vector per level.
In the code, `a` and `b` are the row sums of the two matrices before division by N.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..compiler.jit import inline_helper, kernel, leaf_helper
from ..compiler.numerics import allocate_vectors, as_unsigned
from ..compiler.simd import LANES, emit_broadcast, emit_vector_pointer, intrinsic

MAX_ROW_COUNT = 2**24  # counts and ranks are exact in float32 up to here


@intrinsic
def _add_to_later_branches(_: Any, tree: Any, node: Any, branch: Any, value: Any) -> Any:
    """Add the value to those of a node's sixteen entries that come after `branch`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = ir.VectorType(values[3].type, LANES)
        int32_type = ir.IntType(32)
        pointer = emit_vector_pointer(context, builder, tree, values[0], values[1], vector_type)
        branches = ir.Constant(ir.VectorType(int32_type, LANES), list(range(LANES)))
        is_later = builder.icmp_signed(">", branches, emit_broadcast(builder, values[2], LANES))
        addend = builder.select(is_later, emit_broadcast(builder, values[3], LANES), ir.Constant(vector_type, None))
        builder.store(builder.fadd(builder.load(pointer, align=4), addend), pointer, 4)

    return types.void(tree, types.intp, types.int32, tree.dtype), generate_code


@inline_helper
def _double_centre(products: float, row_products: float, total: float, other_total: float, row_count: float) -> float:
    return max(products / row_count**2 - 2 * row_products / row_count**3 + total * other_total / row_count**4, 0.0)


@leaf_helper
def _is_nonconstant(values: np.ndarray, count: int) -> bool:
    index = 1
    while index < count and values[index] == values[0]:
        index += 1
    return index < count


@kernel
def rank_rows(sorted_values: np.ndarray, x_order: np.ndarray, rank: np.ndarray, mid_ranks: np.ndarray) -> None:
    """From one sorted column, fill in each row's `rank` and, in sorted order, the mean rank of its ties."""
    run_start = 0
    for index in range(len(x_order)):
        rank[x_order[index]] = index
        if index == len(x_order) - 1 or sorted_values[index] != sorted_values[index + 1]:
            for tie_index in range(run_start, index + 1):
                mid_ranks[tie_index] = (run_start + index) / 2
            run_start = index + 1


@kernel
def compute_pair_corr(
    x_columns: np.ndarray,
    x_ranks: np.ndarray,
    y_columns: np.ndarray,
    y_ranks: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill a row of `out` for each pair of an x column and a y column, over the rows in which both are present.

    The entries are Corr(X, Y), Corr(X, X), Corr(Y, Y), the expected Corr under independence, and the row count.
    """
    total_rows = x_columns.shape[1]
    level_starts, level_count, tree_size = np.empty(8, np.int64), 0, 0
    while level_count == 0 or (total_rows - 1) >> 4 * level_count:
        level_starts[level_count] = tree_size
        level_count += 1
        tree_size += (((total_rows - 1) >> 4 * level_count) + 1) * LANES
    count_tree = allocate_vectors(tree_size // LANES, np.float32)
    sum_tree = allocate_vectors(tree_size // LANES, np.float64)
    x_order = np.empty(total_rows, np.uint32)
    complete_y_ranks = np.empty(total_rows, np.uint32)
    x = np.empty(total_rows)
    y = np.empty(total_rows)
    by_y_rank = np.empty(2 * total_rows)
    for pair_index in range(len(pairs)):
        x_column, y_column = pairs[pair_index, 0], pairs[pair_index, 1]
        if pair_index == 0 or x_column != pairs[pair_index - 1, 0]:
            for row_index in range(total_rows):
                x_order[x_ranks[x_column, row_index]] = row_index
        x_values = x_columns[x_column]
        y_values = y_columns[y_column]
        y_column_ranks = y_ranks[y_column]
        complete_count, x_remaining, y_remaining = 0, 0.0, 0.0
        for source_row in x_order:
            x_value = x_values[source_row]
            y_value = y_values[source_row]
            target_index = as_unsigned(complete_count)
            x[target_index] = x_value
            y[target_index] = y_value
            complete_y_ranks[target_index] = y_column_ranks[source_row]
            if not math.isnan(x_value) and not math.isnan(y_value):
                x_remaining += x_value
                y_remaining += y_value
                complete_count += 1
        x_mean = x_remaining / complete_count
        y_mean = y_remaining / complete_count
        for index in range(tree_size):
            count_tree[index] = sum_tree[index] = 0
        for index in range(2 * total_rows):
            by_y_rank[index] = np.nan

        sum_xy = sum_xx = a_total = sum_aa = y_prefix_sum = 0.0
        for index in range(complete_count):
            y_rank = np.int64(complete_y_ranks[index])
            lower_count = np.float32(0)
            lower_sum = 0.0
            for level in range(level_count):
                entry_index = as_unsigned(level_starts[level] + (y_rank >> 4 * level))
                lower_count += count_tree[entry_index]
                lower_sum += sum_tree[entry_index]
                branch = (y_rank >> 4 * level) & 15
                _add_to_later_branches(count_tree, np.int64(entry_index) - branch, branch, 1)
                _add_to_later_branches(sum_tree, np.int64(entry_index) - branch, branch, y[index])
            sum_xy += x[index] * (2 * (y[index] * lower_count + y_prefix_sum - lower_sum) + y[index])
            y_prefix_sum += y[index]
            x_remaining -= x[index]
            a = (index + 1) * x[index] + x_remaining
            sum_xx += (2 * index + 1) * x[index] ** 2
            a_total += a
            sum_aa += a * a
            by_y_rank[2 * y_rank], by_y_rank[2 * y_rank + 1] = y[index], a

        sum_yy = b_total = sum_bb = sum_ab = seen_count = 0.0
        for index in range(total_rows):
            sorted_y, a = by_y_rank[2 * index], by_y_rank[2 * index + 1]
            if not math.isnan(sorted_y):
                y_remaining -= sorted_y
                seen_count += 1
                b = seen_count * sorted_y + y_remaining
                sum_yy += (2 * seen_count - 1) * sorted_y**2
                b_total += b
                sum_bb += b * b
                sum_ab += a * b
        # A column that is constant on the complete rows must give exactly 0, not a rounding residue.
        x_varies = _is_nonconstant(x, complete_count)
        y_varies = _is_nonconstant(y, complete_count)
        out[pair_index, 0] = (
            _double_centre(sum_xy, sum_ab, a_total, b_total, seen_count) if x_varies and y_varies else 0
        )
        out[pair_index, 1] = _double_centre(sum_xx, sum_aa, a_total, a_total, seen_count) if x_varies else 0
        out[pair_index, 2] = _double_centre(sum_yy, sum_bb, b_total, b_total, seen_count) if y_varies else 0
        out[pair_index, 3] = (a_total / seen_count**2 - x_mean) * (b_total / seen_count**2 - y_mean) / (seen_count - 1)
        out[pair_index, 4] = seen_count
