"""Destinations for the scores of all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data.table import Array
from ..execution.executor import Executor
from ..models.ensemble import RowScores
from .blocks import Block

SCORING_STAGE = "scoring rows"


class Sink(ABC):
    """Stores each block's scores, and then gives access to all of them."""

    store: Path | None = None  # where `get_arrays` reads from, if not from memory

    @abstractmethod
    def score_blocks[T](
        self, executor: Executor, function: Callable[..., tuple[RowScores, T]], tasks: list[tuple], blocks: list[Block]
    ) -> Iterator[tuple[Block, T]]:
        """Run each block's task, which returns scores and a summary. Yield only the summaries, in any order."""

    @abstractmethod
    def write_block(self, row_slice: slice, row_scores: RowScores) -> None:
        """Store scores that the client already has."""

    @abstractmethod
    def map_scores[T](
        self, stage: str, function: Callable[..., T], *arguments: Any, row_slices: Sequence[slice] | None = None
    ) -> Iterator[T]:
        """Yield `function(scores, *arguments)` for each of `row_slices`, or by default for a partition of all rows."""

    @abstractmethod
    def write_summary(self, build_dataset: Callable[[], xr.Dataset]) -> None:
        """Complete a persistent sink with the flags, subspaces and provenance."""

    @abstractmethod
    def get_arrays(self) -> tuple[Array, Array]:
        """Return each row's score and the index of its best subspace. Lazy ones are readable once the sink closes."""


class MemorySink(Sink):
    """Collects the scores in the client's memory, at 12 bytes per row."""

    def __init__(self, row_count: int) -> None:
        self._scores = np.empty(row_count)
        self._best_subspaces = np.empty(row_count, np.int32)

    def score_blocks[T](
        self, executor: Executor, function: Callable[..., tuple[RowScores, T]], tasks: list[tuple], blocks: list[Block]
    ) -> Iterator[tuple[Block, T]]:
        results = executor.stream(SCORING_STAGE, function, tasks, [block.size for block in blocks])
        for block, (row_scores, summary) in zip(blocks, results, strict=True):
            self.write_block(block.rows, row_scores)
            yield block, summary

    def write_block(self, row_slice: slice, row_scores: RowScores) -> None:
        self._scores[row_slice], self._best_subspaces[row_slice] = row_scores

    def map_scores[T](
        self, stage: str, function: Callable[..., T], *arguments: Any, row_slices: Sequence[slice] | None = None
    ) -> Iterator[T]:
        for row_slice in [slice(None)] if row_slices is None else row_slices:
            yield function(self._scores[row_slice], *arguments)

    def write_summary(self, build_dataset: Callable[[], xr.Dataset]) -> None:
        """Nothing is persisted."""

    def get_arrays(self) -> tuple[Array, Array]:
        return self._scores, self._best_subspaces
