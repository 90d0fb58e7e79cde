"""Splitting a table into blocks of whole rows, the unit that workers read."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..data.blocks import BLOCK_BYTES
from ..data.table import Array, Table
from ..execution.chunks import LazyRows


class Block(NamedTuple):
    """A range of rows. `values` and `groups` are task arguments, which arrive as NumPy arrays."""

    rows: slice
    values: Any
    groups: Any

    @property
    def size(self) -> int:
        return self.rows.stop - self.rows.start

    def find_span(self, positions: np.ndarray) -> slice:
        """Return the slice of the ascending table `positions` that lies in the block."""
        return slice(*np.searchsorted(positions, [self.rows.start, self.rows.stop]))

    def select_offsets(self, positions: np.ndarray) -> np.ndarray:
        """Convert those of the ascending table `positions` that lie in the block to offsets from its start."""
        return positions[self.find_span(positions)] - self.rows.start


def split_into_blocks(table: Table, rows: int | None = None) -> list[Block]:
    """Split the table into consecutive blocks of at most about `rows` rows.

    Block boundaries follow the chunk boundaries, so that each chunk is read as few times as possible.
    """
    values = table.values
    row_count, column_count = values.shape
    target_size = max(1, min(rows or row_count, BLOCK_BYTES // (values.dtype.itemsize * column_count)))
    chunk_sizes = [row_count] if isinstance(values, np.ndarray) else [size for size in values.chunks[0] if size]
    boundaries, chunk_start = [0], 0
    for chunk_size in chunk_sizes:
        block_count = max(1, round(chunk_size / target_size))
        if block_count == 1 and len(boundaries) > 1 and chunk_start + chunk_size - boundaries[-2] <= target_size:
            boundaries.pop()  # merge a small chunk into the previous block
        boundaries += [chunk_start + chunk_size * (index + 1) // block_count for index in range(block_count)]
        chunk_start += chunk_size
    row_slices = [slice(start, stop) for start, stop in pairwise(boundaries)]
    return [
        Block(row_slice, _select_rows(values, row_slice), _select_rows(table.groups, row_slice))
        for row_slice in row_slices
    ]


def _select_rows(array: Array | None, row_slice: slice) -> Any:
    if array is None:
        return None
    return array[row_slice] if isinstance(array, np.ndarray) else LazyRows(array, row_slice)
