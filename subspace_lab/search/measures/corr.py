"""Exact Corr of column pairs, computed in tasks over blocks of columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...execution.executor import Executor, split_into_batches
from ...execution.slices import split_by_size
from ...kernels.search.corr import MAX_ROW_COUNT, compute_pair_corr, rank_rows

SECONDS_PER_ROW = 1.2e-8  # for one exact pair


class RankedColumns(NamedTuple):
    """A block of columns. Both arrays have shape (columns, rows)."""

    values: np.ndarray  # centred on the median, NaN where missing
    ranks: np.ndarray  # each row's rank in the column; missing values rank last


class PairCorr(NamedTuple):
    """One entry per column pair (X, Y), computed over the rows in which both are present."""

    corr: np.ndarray
    first_self_corr: np.ndarray  # Corr(X, X)
    second_self_corr: np.ndarray  # Corr(Y, Y)
    null_corr: np.ndarray  # the expected Corr under independence
    row_counts: np.ndarray

    def normalise(self, corr: np.ndarray) -> np.ndarray:
        """Divide `corr` by sqrt(Corr(X, X) Corr(Y, Y)): 1 for a linear relation, 0 if a column is constant."""
        norms = np.sqrt(self.first_self_corr) * np.sqrt(self.second_self_corr)
        return np.minimum(np.divide(corr, norms, out=np.zeros(len(norms)), where=norms > 0), 1)


def rank_and_centre_columns(points: np.ndarray, as_ranks: bool) -> RankedColumns:
    """Rank and centre each column. With `as_ranks`, replace the values by their mid-ranks."""
    values = np.array(points.T, np.float64, order="C")
    columns = RankedColumns(
        np.empty(values.shape, np.float32) if as_ranks else values, np.empty(values.shape, np.uint32)
    )
    mid_ranks = np.empty(len(points))
    for column, output_column, column_ranks in zip(values, *columns, strict=True):
        missing_mask = np.isnan(column)
        valid_count = len(column) - np.count_nonzero(missing_mask)
        column[missing_mask] = np.inf  # NumPy's vectorised sort is several times slower with NaN
        row_order = np.argsort(column)
        sorted_values = column[row_order]
        rank_rows(sorted_values, row_order, column_ranks, mid_ranks)
        if as_ranks:
            output_column[row_order] = mid_ranks - (valid_count - 1) / 2
        elif valid_count:
            output_column -= sorted_values[valid_count // 2]
        output_column[missing_mask] = np.nan
    return columns


@dataclass(frozen=True)
class ColumnBlocks:
    """A table's columns in blocks, each ranked on a worker and shared between tasks."""

    executor: Executor
    shared_blocks: list[RankedColumns]
    block_width: int  # columns per block
    row_count: int
    column_count: int

    @classmethod
    def create(
        cls, executor: Executor, shape: tuple[int, ...], create_block_task: Callable[[slice], tuple[Any, ...]]
    ) -> ColumnBlocks:
        """Create the blocks. `create_block_task` maps a column slice to a function and its arguments."""
        row_count, column_count = shape
        if row_count > MAX_ROW_COUNT:
            raise InputError(f"Corr takes at most {MAX_ROW_COUNT:,} rows, not {row_count:,}; use a sample of them.")
        block_width = int(np.clip(min(16_000_000 // row_count, math.ceil(column_count / 4)), 1, 256))
        shared_blocks = [
            executor.broadcast(*create_block_task(column_slice))
            for column_slice in split_by_size(column_count, block_width)
        ]
        return cls(executor, shared_blocks, block_width, row_count, column_count)

    @classmethod
    def from_ranks(cls, executor: Executor, points: np.ndarray) -> ColumnBlocks:
        """Create the blocks of the mid-ranks of `points`."""
        return cls.create(
            executor, points.shape, lambda column_slice: (rank_and_centre_columns, points[:, column_slice], True)
        )

    def compute_exact_corr(self, stage: str, pairs: np.ndarray) -> PairCorr:
        """Compute the exact Corr of `pairs` of column indices."""
        block_indices, local_indices = np.divmod(pairs, self.block_width)
        tile_ids = block_indices[:, 0] * len(self.shared_blocks) + block_indices[:, 1]  # a tile is a pair of blocks
        pair_order = np.argsort(tile_ids * self.block_width + local_indices[:, 0], kind="stable")
        batches: list[np.ndarray] = []
        for tile_pairs in np.split(pair_order, np.flatnonzero(np.diff(tile_ids[pair_order])) + 1):
            # A cost of zero keeps a small tile in one task: the many tiles already provide the parallelism.
            seconds_per_pair = self.row_count * SECONDS_PER_ROW if len(tile_pairs) * self.row_count > 1e7 else 0.0
            batch_slices = split_into_batches(len(tile_pairs), seconds_per_pair)
            batches += [tile_pairs[batch_slice] for batch_slice in batch_slices]
        tasks = []
        for batch in batches:
            first_index, second_index = block_indices[batch[0]]
            tasks.append((self.shared_blocks[first_index], self.shared_blocks[second_index], local_indices[batch]))
        results = np.empty((len(pairs), len(PairCorr._fields)))
        batch_results = self.executor.stream(stage, _compute_batch_corr, tasks, [len(batch) for batch in batches])
        for batch, batch_result in zip(batches, batch_results, strict=True):
            results[batch] = batch_result
        return PairCorr(*results.T)


def _compute_batch_corr(first_block: RankedColumns, second_block: RankedColumns, pairs: np.ndarray) -> np.ndarray:
    results = np.empty((len(pairs), len(PairCorr._fields)))
    compute_pair_corr(*first_block, *second_block, pairs, results)
    return results
