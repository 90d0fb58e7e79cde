"""Extracts the table from a grid of cells, and notes which lines it left out."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ...formatting import format_name_list
from ..read_options import ReadOptions
from ..records import FOOTER_REASON, Records, create_text_frame
from .cell_grid import CellGrid, trim_trailing_blanks
from .footers import find_footer
from .headers import Header, find_header, has_row_names, remove_comment_marker
from .numbers import MISSING_VALUE_WORDS, NUMBER_PATTERN, match_pattern

_NAME_CHECK_ROW_COUNT = 50
_ABOVE_REASON = "above the table"
_UNITS_REASON = "as units"
_REPEAT_REASON = "as a repeat of the column names"
_COMMENT_REASON = "as comments"
_EMPTY_REASON = "as empty"


@dataclass(frozen=True)
class TableHeading:
    """What the rows above a table's body say about it."""

    names: list[str]  # blank for a column without a name
    units: dict[Hashable, str] = field(default_factory=dict)
    top_line: int = 0  # the line of the names or, without any, of the first record
    body_line: int = 0
    has_names_row: bool = False
    repeated_row: list[str] | None = None  # the names as written, unless they could be a record too
    is_uncertain: bool = False
    allows_comments: bool = True


class RowFilter:
    """Tracks which rows of a grid remain, and the line numbers of the others by reason."""

    def __init__(self, grid: CellGrid) -> None:
        self.line_numbers = grid.line_numbers
        self.keep_mask = np.ones(len(grid), bool)
        self.left_out: dict[str, np.ndarray] = {}

    def leave_out(self, row_indices: np.ndarray | list[int], reason: str) -> None:
        row_indices = np.asarray(row_indices, int)
        row_indices = row_indices[self.keep_mask[row_indices]]
        self.keep_mask[row_indices] = False
        if len(row_indices):
            self.left_out[reason] = self.line_numbers[row_indices]


def extract_table(
    grid: CellGrid, options: ReadOptions, decimal_mark: str | None, declared_names: list[str] | None = None
) -> Records:
    """Return the table's records. A format that has `declared_names` has no header or comments in `grid`."""
    if len(grid.blank_indices) == len(grid):
        raise InputError("It holds no data.")
    if options.header and options.header > grid.line_numbers[-1]:
        raise InputError(f"It has no line {options.header}; change the reading option header.")
    if declared_names:
        heading = TableHeading(declared_names, allows_comments=False)
    else:
        heading = extract_heading(grid, find_header(grid, options))
    row_filter = RowFilter(grid)
    all_columns = extract_rows(grid, heading, row_filter, options)
    if not row_filter.keep_mask.any():
        raise InputError("It has column names but no rows.")

    column_names, columns = [], []
    for column_index, (name, cells) in enumerate(zip(heading.names, all_columns, strict=True)):
        if name or cells[0].as_py().strip() or match_pattern(cells, r"\S").any():
            column_names.append(name_column(heading, column_index))
            columns.append(cells)
    return Records(
        create_text_frame(column_names, columns),
        grid.line_numbers[row_filter.keep_mask],
        decimal_mark,
        heading.units,
        format_left_out_notes(row_filter.left_out, heading),
        includes_last_line=bool(row_filter.keep_mask[-1]),
    )


def extract_heading(grid: CellGrid, header: Header) -> TableHeading:
    """Read the column names and their units."""
    line_numbers = np.append(grid.line_numbers, grid.line_numbers[-1] + 1)
    body_line = int(line_numbers[header.body_index])
    if header.names_index is None:
        return TableHeading([""] * grid.width, {}, body_line, body_line, is_uncertain=header.is_uncertain)
    name_row, *unit_rows = grid.get_rows(range(header.names_index, header.body_index))
    names = [unicodedata.normalize("NFC", " ".join(name.replace("\0", "").split())) for name in name_row]
    names = _align_names(remove_comment_marker(names, grid.width), grid, header.body_index)
    units: dict[Hashable, str] = {}
    if unit_rows and not (unit_rows[0][0].startswith("#") and not name_row[0].startswith("#")):
        units = _match_units(names, remove_comment_marker(unit_rows[0], grid.width))
    return TableHeading(
        names,
        units,
        top_line=int(line_numbers[header.names_index]),
        body_line=body_line,
        has_names_row=True,
        repeated_row=None if header.is_uncertain else name_row,
        is_uncertain=header.is_uncertain,
    )


def extract_rows(grid: CellGrid, heading: TableHeading, row_filter: RowFilter, options: ReadOptions) -> list[pa.Array]:
    """Return the columns of the records in `grid`, which may be any block of a file. Updates `row_filter`."""
    line_numbers = grid.line_numbers
    row_filter.leave_out(grid.blank_indices[line_numbers[grid.blank_indices] >= heading.body_line], _EMPTY_REASON)
    row_filter.keep_mask[grid.blank_indices] = False
    row_filter.leave_out(np.flatnonzero(line_numbers < heading.top_line), _ABOVE_REASON)
    if heading.has_names_row:
        row_filter.keep_mask[line_numbers == heading.top_line] = False
        row_filter.leave_out(np.flatnonzero(line_numbers < heading.body_line), _UNITS_REASON)
    if heading.repeated_row is not None:
        row_filter.leave_out(grid.find_equal_rows(heading.repeated_row), _REPEAT_REASON)
    if heading.allows_comments:
        row_filter.leave_out(_find_comments(grid), _COMMENT_REASON)
    if options.footer:
        row_filter.leave_out(find_footer(grid, row_filter.keep_mask, heading.names, options), FOOTER_REASON)
    _validate_field_counts(grid, row_filter.keep_mask, heading.names, options.pad)
    return grid.get_columns(np.flatnonzero(row_filter.keep_mask), len(heading.names))


def name_column(heading: TableHeading, column_index: int) -> str:
    default_prefix = "unnamed" if heading.has_names_row else "column"
    return heading.names[column_index] or f"{default_prefix} {column_index + 1}"


def format_left_out_notes(left_out: dict[str, np.ndarray], heading: TableHeading) -> list[str]:
    """Return one note for each reason to leave lines out, and one if the header is uncertain."""

    def format_notes(*reasons: str) -> list[str]:
        return [f"Left out {reason}: {_format_lines(left_out[reason])}." for reason in reasons if reason in left_out]

    notes = format_notes(_ABOVE_REASON, _UNITS_REASON, _REPEAT_REASON)
    if heading.is_uncertain:
        role = "the column names" if heading.has_names_row else "data, and the columns are numbered"
        notes.append(f"Line {heading.top_line} is taken as {role}; the reading option header changes that.")
    return notes + format_notes(_COMMENT_REASON, FOOTER_REASON, _EMPTY_REASON)


def _match_units(names: list[str], unit_row: list[str]) -> dict[Hashable, str]:
    if not names[0] and len(unit_row) == len(names) - 1:  # the row names of R have no unit either
        names = names[1:]
    return {
        name: unit.strip("[]()")
        for name, unit in zip(names, unit_row, strict=False)
        if unit.strip("[]()-1") and unit != name
    }


def _align_names(names: list[str], grid: CellGrid, body_index: int) -> list[str]:
    """Return at least one name, possibly blank, for each column of `grid`."""
    if len(names) >= grid.width:
        return names
    first_rows = grid.get_rows(range(body_index, min(body_index + _NAME_CHECK_ROW_COUNT, len(grid))))
    regular_rows = [row for row in first_rows if len(row) == grid.width and any(row)]
    if all(len(trim_trailing_blanks(row)) <= len(names) for row in regular_rows):
        return names + [""] * (grid.width - len(names))
    if len(names) == grid.width - 1 > 1 and has_row_names(regular_rows):
        return ["", *names]
    raise InputError(
        f"It has {len(names)} column names, but {grid.width} fields in most lines. Check for unquoted decimal commas, "
        "or set the reading option sep, or header (0 if there are no names)."
    )


def _find_comments(grid: CellGrid) -> list[int]:
    """Return the indices of comment rows, including those whose separators give them the table's field count."""
    comment_indices = [
        row_index
        for row_index, row in grid.ragged_rows.items()
        if row and row[0].startswith(("#", "```", "//")) and row[0].lower() not in MISSING_VALUE_WORDS
    ]
    marked_indices = grid.regular_indices[match_pattern(grid.regular_rows[0], "^#")]
    if 2 * len(marked_indices) < len(grid.regular_indices):  # otherwise the marker is data, as in #1 or #ff0000
        for row_index, (first_cell, *other_cells) in zip(marked_indices, grid.get_rows(marked_indices), strict=True):
            is_prose = re.match(r"#+( +\D|$)", first_cell) or not any(map(NUMBER_PATTERN.match, other_cells))
            if is_prose and first_cell.lower() not in MISSING_VALUE_WORDS:
                comment_indices.append(int(row_index))
    return sorted(comment_indices)


def _validate_field_counts(grid: CellGrid, keep_mask: np.ndarray, names: list[str], allow_short_rows: bool) -> None:
    min_count, max_count = len(trim_trailing_blanks(names)) or grid.width, len(names)
    field_counts = {
        row_index: len(row) if len(row) < min_count else max(len(trim_trailing_blanks(row)), min_count)
        for row_index, row in grid.ragged_rows.items()
        if keep_mask[row_index]
    }
    if grid.width < min_count:
        first_regular_index = grid.regular_indices[keep_mask[grid.regular_indices]][:1]
        field_counts |= dict.fromkeys(first_regular_index.tolist(), grid.width)
    for row_index, field_count in sorted(field_counts.items()):
        if field_count > max_count:
            remedy = "Quote text and numbers that contain the separator."
        elif field_count < min_count and not allow_short_rows:
            remedy = (
                "If the file was cut off, fetch it again; if the last fields are missing, set the reading option pad."
            )
        else:
            continue
        noun = "field" if field_count == 1 else "fields"
        raise InputError(
            f"Line {grid.line_numbers[row_index]} has {field_count} {noun} instead of {min_count}. {remedy}"
        )


def _format_lines(line_numbers: np.ndarray) -> str:
    if len(line_numbers) == 1:
        return f"line {line_numbers[0]}"
    if line_numbers[-1] - line_numbers[0] == len(line_numbers) - 1:
        return f"lines {line_numbers[0]} to {line_numbers[-1]}"
    return f"lines {format_name_list(line_numbers.tolist(), 5, str)}"
