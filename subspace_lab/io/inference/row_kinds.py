"""Classifies the cells in a sample of rows, so that data can be told from headers, comments and legends."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal

import numpy as np

from ..read_options import ReadOptions
from .cell_grid import CellGrid
from .numbers import LOGGER_MISSING_WORDS, MISSING_VALUE_WORDS, NUMBER_PATTERN

COMMENT_MARKER = r"[#*%!]|//"
SAMPLE_ROW_COUNT = 200
_SAMPLE_COLUMN_COUNT = 40
_TIMESTAMP = re.compile(r"\d[-/.:]\d")


class CellKind(IntEnum):
    BLANK = 0
    MISSING = 1
    NUMBER = 2
    WORD = 3


class RowSample:
    """The first columns of some rows. Its arrays are indexed by position in the sample, not by grid row."""

    def __init__(
        self, grid: CellGrid, row_indices: Sequence[int], options: ReadOptions, typical_half: Literal["upper", "lower"]
    ) -> None:
        """The `typical_half` of the non-blank rows decides which columns are numeric."""
        width = min(grid.width, _SAMPLE_COLUMN_COUNT)
        self.row_indices = row_indices
        self.rows = [row + [""] * (width - len(row)) for row in grid.get_rows(row_indices, width)]
        nonblank_positions = np.flatnonzero([any(row) for row in self.rows])
        middle = len(nonblank_positions) // 2
        typical_positions = nonblank_positions[middle:] if typical_half == "lower" else nonblank_positions[: middle + 1]
        missing_words = MISSING_VALUE_WORDS | {word.lower() for word in options.na_values}
        self.kinds = np.array(
            [_classify_column(cells, typical_positions, missing_words) for cells in zip(*self.rows, strict=True)]
        ).T
        typical_kinds = self.kinds[typical_positions]
        self.numeric_mask = (typical_kinds == CellKind.NUMBER).sum(axis=0) > (typical_kinds == CellKind.WORD).sum(
            axis=0
        )
        self.filled_counts = (self.kinds != CellKind.BLANK).sum(axis=1)
        self.typical_filled_count = np.median(self.filled_counts[typical_positions]) if len(typical_positions) else 0
        # Both count the numeric columns only.
        self.number_counts = (self.kinds[:, self.numeric_mask] == CellKind.NUMBER).sum(axis=1)
        self.word_counts = (self.kinds[:, self.numeric_mask] == CellKind.WORD).sum(axis=1)

    def __len__(self) -> int:
        return len(self.rows)

    def get_numeric_cells(self, position: int) -> list[str]:
        """Return the non-blank cells of one row in the numeric columns."""
        cells = zip(self.rows[position], self.numeric_mask, strict=True)
        return [cell for cell, is_numeric in cells if is_numeric and cell]

    def has_timestamp(self, position: int, at_start: bool = False) -> bool:
        """Whether a non-numeric column of the row holds a date or a time, optionally at the start of the cell."""
        cells = zip(self.rows[position], self.numeric_mask, strict=True)
        return any(
            _TIMESTAMP.search(cell) and (not at_start or cell[0].isdecimal())
            for cell, is_numeric in cells
            if not is_numeric
        )


def starts_with_comment_marker(row: list[str]) -> bool:
    first_cell = row[0].strip() if row else ""
    return re.match(COMMENT_MARKER, first_cell) is not None and not _is_missing(first_cell, MISSING_VALUE_WORDS)


def _is_missing(cell: str, missing_words: frozenset[str]) -> bool:
    return cell.lower() in missing_words or cell in LOGGER_MISSING_WORDS


def _classify_column(cells: Sequence[str], typical_positions: np.ndarray, missing_words: frozenset[str]) -> list[int]:
    """A cell such as 10m is a word above plain numbers, and a number above 12m."""
    matches = [
        NUMBER_PATTERN.match(cell if cell.isascii() else re.sub(r"[^\x00-\x7f]", _fold_to_ascii, cell))
        for cell in cells
    ]
    unit_counts = Counter(match["unit"] for position in typical_positions if (match := matches[position]))
    accepted_units = {"", *(unit for unit, _ in unit_counts.most_common(1))}
    kinds: list[int] = []
    for cell, match in zip(cells, matches, strict=True):
        if match and match["unit"] in accepted_units:
            kinds.append(CellKind.NUMBER)
        elif not cell:
            kinds.append(CellKind.BLANK)
        else:
            kinds.append(CellKind.MISSING if _is_missing(cell, missing_words) else CellKind.WORD)
    return kinds


def _fold_to_ascii(match: re.Match[str]) -> str:
    character = match[0]
    if character.isspace():
        return " "
    if character.isdecimal():
        return "0"
    return "-" if character in "\N{MINUS SIGN}\N{EN DASH}" else character
