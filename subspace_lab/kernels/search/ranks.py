"""The sort order of each column, from which contrast's slices are drawn."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import kernel
from ..compiler.numerics import as_unsigned
from ..compiler.randomness import draw_integer, mix_state


class ColumnRanks(NamedTuple):
    """The first three arrays have shape (columns, rows). Missing values sort last."""

    order: np.ndarray  # the row at each rank
    rank: np.ndarray  # the rank of each row
    run_end_mask: np.ndarray  # whether the value at each rank ends a run of ties
    valid_counts: np.ndarray  # the number of non-missing values in each column


def rank_columns(points: np.ndarray, seed: int, first_column: int = 0) -> ColumnRanks:
    """Rank each column. Ties are broken by a random permutation per column, as a shared one would imply dependence.

    `points` may be a block of a table's columns that starts at `first_column`.
    """
    columns = np.ascontiguousarray(points.T, dtype=np.float64)
    valid_mask = ~np.isnan(columns)
    rank_dtype = np.uint16 if len(points) < 2**16 else np.uint32
    ranks = ColumnRanks(
        np.empty(columns.shape, rank_dtype),
        np.empty(columns.shape, rank_dtype),
        np.empty(columns.shape, np.bool_),
        np.count_nonzero(valid_mask, axis=1),
    )
    # NumPy's vectorised sort is several times slower on columns that hold NaN.
    columns = np.where(valid_mask, columns, np.inf)
    _break_ties(columns, np.argsort(columns, axis=1), seed, first_column, *ranks[:3])
    return ranks


@kernel
def _break_ties(
    columns: np.ndarray,
    sort_orders: np.ndarray,
    seed: int,
    first_column: int,
    order: np.ndarray,
    rank: np.ndarray,
    run_end_mask: np.ndarray,
) -> None:
    row_count = columns.shape[1]
    run_starts = np.empty(row_count, np.int64)
    next_free = np.empty(row_count, np.int64)
    shuffled_rows = np.empty(row_count, np.int64)
    for column_index in range(len(columns)):
        values = columns[column_index]
        sorted_rows = sort_orders[column_index]
        has_ties, previous_value = False, np.nan
        for rank_index in range(row_count):
            row_index = as_unsigned(sorted_rows[rank_index])
            order[column_index, rank_index] = row_index
            rank[column_index, row_index] = rank_index
            run_end_mask[column_index, rank_index] = True
            has_ties |= values[row_index] == previous_value
            previous_value = values[row_index]
        if not has_ties:
            continue
        key = mix_state(np.uint64(seed), first_column + column_index)
        run_start = 0
        for rank_index in range(row_count):
            run_starts[sorted_rows[rank_index]] = run_start
            next_free[rank_index] = rank_index
            run_end_mask[column_index, rank_index] = (
                rank_index == row_count - 1 or values[sorted_rows[rank_index]] != values[sorted_rows[rank_index + 1]]
            )
            if run_end_mask[column_index, rank_index]:
                run_start = rank_index + 1
            # An inside-out Fisher-Yates shuffle of the rows.
            swap_index = draw_integer(mix_state(key, rank_index), rank_index + 1)
            shuffled_rows[rank_index] = shuffled_rows[swap_index]
            shuffled_rows[swap_index] = rank_index
        for row_index in shuffled_rows:
            rank_index = next_free[run_starts[row_index]]
            next_free[run_starts[row_index]] += 1
            order[column_index, rank_index] = row_index
            rank[column_index, row_index] = rank_index


@kernel
def keep_complete_rows(
    order: np.ndarray,
    run_end_mask: np.ndarray,
    valid_counts: np.ndarray,
    subspace: np.ndarray,
    kept_order: np.ndarray,
    kept_rank: np.ndarray,
    kept_run_end: np.ndarray,
) -> int:
    """Rank the subspace's columns again among its complete rows, and return the number of those rows."""
    complete_mask = np.empty(order.shape[1], np.bool_)
    for row_index in range(len(complete_mask)):
        complete_mask[row_index] = True
    for column_index in subspace:
        for rank_index in range(valid_counts[column_index], len(complete_mask)):
            complete_mask[order[column_index, rank_index]] = False
    complete_count = 0
    for position, column_index in enumerate(subspace):
        complete_count = 0
        for rank_index in range(valid_counts[column_index]):
            row_index = order[column_index, rank_index]
            if complete_mask[row_index]:
                kept_order[position, complete_count] = row_index
                kept_rank[position, row_index] = complete_count
                kept_run_end[position, complete_count] = False
                complete_count += 1
            if complete_count:
                kept_run_end[position, complete_count - 1] |= run_end_mask[column_index, rank_index]
    return complete_count
