"""Finding the highest-scoring rows of a table from a few candidates of each block."""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from ..data.missing_values import mask_missing_values
from ..data.table import Table
from ..execution.executor import Executor
from .blocks import Block, split_into_blocks
from .rows import TOP_ROW_COUNT, Rows, find_top_indices, take_rows
from .sink import Sink


class Candidates(NamedTuple):
    """A block's highest scores, descending."""

    offsets: np.ndarray
    scores: np.ndarray


def select_candidates(block_scores: np.ndarray, count: int) -> Candidates:
    offsets = find_top_indices(block_scores, count)
    return Candidates(offsets, block_scores[offsets])


class TopRowTracker:
    """Finds the `TOP_ROW_COUNT` highest-scoring rows, independently of the blocks' boundaries and order."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.needs_values = not isinstance(table.values, np.ndarray)  # whether blocks send their candidates' values
        self._positions, self._scores = [np.empty(0, np.int64)], [np.empty(0)]
        self._candidate_count = 0
        no_values = np.empty((0, table.values.shape[1]), table.values.dtype)
        self._candidate_rows = [take_rows(no_values, None, self._positions[0])]
        self._truncated_blocks: dict[int, Block] = {}  # by the position of their lowest candidate

    def compute_quota(self, block: Block) -> int:
        """Return how many candidates a block sends: three times its expected number of top rows."""
        return min(100 + 3 * TOP_ROW_COUNT * block.size // len(self._table.values), TOP_ROW_COUNT)

    def add_block(self, block: Block, candidates: Candidates, candidate_rows: Rows) -> None:
        """Merge a block's quota of candidates, and the values of any of them."""
        if len(candidates.offsets) == self.compute_quota(block) < min(block.size, TOP_ROW_COUNT):
            self._truncated_blocks[block.rows.start + int(candidates.offsets[-1])] = block
        self._candidate_rows.append(candidate_rows)
        self._add_candidates(block.rows.start + candidates.offsets, candidates.scores)

    def collect_rows(self, executor: Executor, sink: Sink, sentinels: np.ndarray) -> Rows:
        """Return the top rows, descending. Blocks with more top rows than their quota are read again."""
        self._complete_truncated_blocks(sink)
        (top_positions,), (held_rows,) = self._positions, self._candidate_rows
        unread_positions = np.sort(top_positions[held_rows.find_indices(top_positions) < 0])
        tasks = [
            (block.values, block.groups, offsets, block.rows.start)
            for block in (split_into_blocks(self._table) if len(unread_positions) else ())
            if len(offsets := block.select_offsets(unread_positions))
        ]
        if self.needs_values and tasks:
            read_rows = executor.stream("reading top rows", take_rows, tasks, is_checkpointed=False)
        else:
            read_rows = starmap(take_rows, tasks)
        held_rows = held_rows.concatenate(*read_rows)
        top_rows = held_rows.take(held_rows.find_indices(top_positions))
        return Rows(top_rows.positions, mask_missing_values(top_rows.values, sentinels), top_rows.groups)

    def _complete_truncated_blocks(self, sink: Sink) -> None:
        """A block whose lowest candidate is a top row may have further top rows."""
        self._keep_top_candidates()
        lowest_positions = np.intersect1d(list(self._truncated_blocks), self._positions[0])
        blocks = [self._truncated_blocks[position] for position in lowest_positions.tolist()]
        row_slices = [block.rows for block in blocks]
        results = sink.map_scores("ranking rows", select_candidates, TOP_ROW_COUNT, row_slices=row_slices)
        for block, (offsets, scores) in zip(blocks, results, strict=True):
            quota = self.compute_quota(block)
            self._add_candidates(block.rows.start + offsets[quota:], scores[quota:])
        if blocks:
            self._keep_top_candidates()

    def _add_candidates(self, positions: np.ndarray, scores: np.ndarray) -> None:
        self._positions.append(positions)
        self._scores.append(scores)
        self._candidate_count += len(positions)
        if self._candidate_count > 4 * TOP_ROW_COUNT:
            self._keep_top_candidates()

    def _keep_top_candidates(self) -> None:
        positions, scores = np.concatenate(self._positions), np.concatenate(self._scores)
        table_order = np.argsort(positions)  # it decides between equal scores
        top_indices = table_order[find_top_indices(scores[table_order], TOP_ROW_COUNT)]
        self._positions, self._scores = [positions[top_indices]], [scores[top_indices]]
        self._candidate_count = len(top_indices)
        rows = Rows.concatenate(*self._candidate_rows)
        self._candidate_rows = [rows.take(np.isin(rows.positions, self._positions[0]))]
