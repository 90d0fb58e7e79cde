"""The cells of a text file or a sheet, before any header or type is inferred."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class CellGrid:
    """Rows of text, indexed from 0. Ragged rows, whose field count differs from the majority's, are stored apart."""

    regular_rows: pa.Table
    line_numbers: np.ndarray  # the line on which each row starts
    ragged_rows: dict[int, list[str]] = field(default_factory=dict)
    is_space_separated: bool = False

    def __len__(self) -> int:
        return self.regular_rows.num_rows + len(self.ragged_rows)

    @property
    def width(self) -> int:
        return self.regular_rows.num_columns

    @cached_property
    def regular_indices(self) -> np.ndarray:
        return np.flatnonzero(self._storage_indices < self.regular_rows.num_rows)

    @cached_property
    def blank_indices(self) -> np.ndarray:
        return self.find_equal_rows([])

    def find_row_index(self, line_number: int) -> int:
        """Return the index of the row that includes this line."""
        return int(np.searchsorted(self.line_numbers, line_number, side="right")) - 1

    def get_rows(self, row_indices: Iterable[int], max_columns: int | None = None) -> list[list[str]]:
        """Return the stripped cells of these rows, up to `max_columns` of each."""
        row_indices = list(row_indices)
        storage_indices = pa.array(
            [self._storage_indices[index] for index in row_indices if index not in self.ragged_rows], pa.int64()
        )
        columns = (column.take(storage_indices).to_pylist() for column in self._columns[:max_columns])
        regular_rows = zip(*columns, strict=True)
        rows = [
            self.ragged_rows[index][:max_columns] if index in self.ragged_rows else next(regular_rows)
            for index in row_indices
        ]
        return [[cell.strip() for cell in row] for row in rows]

    def find_equal_rows(self, cells: list[str]) -> np.ndarray:
        """Return the indices of the rows that consist of `cells`, followed only by blanks."""
        row_indices = self.regular_indices
        for column, cell in zip(self._columns, cells + [""] * self.width, strict=False):
            if len(row_indices) == 0:
                break
            candidates = column if len(row_indices) == len(column) else column.take(self._storage_indices[row_indices])
            equal_mask = pc.equal(pc.utf8_trim_whitespace(candidates), pa.scalar(cell, column.type))
            row_indices = row_indices[equal_mask.to_numpy(zero_copy_only=False)]
        expected = trim_trailing_blanks(cells)
        ragged_indices = [index for index, row in self.ragged_rows.items() if trim_trailing_blanks(row) == expected]
        return np.union1d(row_indices, ragged_indices).astype(int)

    def get_columns(self, row_indices: np.ndarray, column_count: int) -> list[pa.Array]:
        """Return the first `column_count` columns of these rows. Short rows are padded with blanks."""
        storage_indices = self._storage_indices[row_indices]
        regular_count = self.regular_rows.num_rows
        is_slice = len(storage_indices) > 0 and (np.diff(storage_indices) == 1).all()
        if column_count <= self.width and is_slice and storage_indices[-1] < regular_count:
            return [column.slice(storage_indices[0], len(storage_indices)) for column in self._columns[:column_count]]
        blank_column = pa.repeat(pa.scalar("", pa.large_string()), regular_count)
        regular_columns = self._columns[:column_count] + [blank_column] * (column_count - self.width)
        columns = []
        for column_index, column in enumerate(regular_columns):
            ragged_cells = [row[column_index] if column_index < len(row) else "" for row in self.ragged_rows.values()]
            columns.append(pa.concat_arrays([column, pa.array(ragged_cells, column.type)]).take(storage_indices))
        return columns

    @cached_property
    def _columns(self) -> list[pa.Array]:
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in self.regular_rows.columns
        ]

    @cached_property
    def _storage_indices(self) -> np.ndarray:
        """Each row's index among the regular rows, followed by the ragged rows."""
        ragged_mask = np.zeros(len(self), bool)
        ragged_mask[list(self.ragged_rows)] = True
        return np.where(ragged_mask, self.regular_rows.num_rows + np.cumsum(ragged_mask), np.cumsum(~ragged_mask)) - 1


def trim_trailing_blanks(row: list[str]) -> list[str]:
    """Return the stripped cells of `row` without the blanks at its end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
