"""Delimited text, such as CSV and TSV."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...errors import InputError
from ..inference.cell_grid import CellGrid
from ..inference.numbers import NUMBER_PATTERN
from ..inference.row_kinds import COMMENT_MARKER
from ..inference.table_body import extract_table
from ..read_options import ReadOptions
from ..records import Records
from .limits import MAX_LINE_LENGTH, validate_column_count, validate_density

_SEPARATORS = "\t;|,"  # the earlier one wins a tie, since commas also occur in numbers
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_LINES = 1000
_MIN_SAMPLE_LINES = 5
_LINE_TERMINATOR = r"\r\n|\r|\n"
_WHITESPACE_SEPARATED_FIELD = re.compile(r'(?:"[^"]*")+|\S+')
_EXCEL_SEPARATOR_HINT = re.compile(r'"?sep=([,;|\t])"?[,;]*[\r\n]')
_LEADING_COMMENTS = re.compile(rf"(?:[ \t]*(?:(?:{COMMENT_MARKER})[^\r\n]*)?[\r\n])*+")


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of whitespace
    column_count: int

    @property
    def implied_mark(self) -> str | None:
        return "." if self.separator in ", " else None


def parse_delimited(text: str, options: ReadOptions) -> Records:
    """`text` ends in one line terminator."""
    dialect = detect_dialect(text, options)
    return extract_table(parse_dialect_grid(text, dialect), options, dialect.implied_mark)


def detect_dialect(text: str, options: ReadOptions) -> Dialect:
    sample = _sample_lines(text, options.header)
    hint = _EXCEL_SEPARATOR_HINT.match(text)
    separator = options.sep or (hint[1] if hint else _detect_separator(sample))
    _, column_count = _count_modal_fields(sample, separator)
    validate_column_count(column_count)
    return Dialect(separator, column_count)


def parse_dialect_grid(text: str, dialect: Dialect, first_line: int = 1) -> CellGrid:
    if dialect.separator != " ":
        return parse_cell_grid(text, dialect.separator, dialect.column_count, first_line)
    grid = parse_cell_grid(convert_spaces_to_tabs(text), "\t", dialect.column_count, first_line)
    return replace(grid, is_space_separated=True)


def parse_cell_grid(text: str, separator: str, column_count: int, first_line: int = 1) -> CellGrid:
    """Split `text` into cells by RFC 4180. Rows that do not have `column_count` fields are the ragged rows."""
    ragged_rows: dict[int, list[str]] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows[row.number - 1] = _split_fields(row.text, separator)
        return "skip"

    line_count = count_line_terminators(text)
    validate_density(line_count, column_count, len(text) - line_count, "Remove the empty lines.")
    placeholder_names = [str(column_index) for column_index in range(column_count)]
    regular_rows = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        # Arrow reports row numbers only when it uses one thread. A block must hold the longest line.
        pyarrow.csv.ReadOptions(column_names=placeholder_names, use_threads=False, block_size=2 * MAX_LINE_LENGTH),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=collect_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(placeholder_names, pa.large_string()), check_utf8=False),
    )
    row_count = regular_rows.num_rows + len(ragged_rows)
    grid = CellGrid(regular_rows, np.arange(row_count) + first_line, ragged_rows)
    if row_count < line_count:
        grid = replace(grid, line_numbers=grid.line_numbers + _count_preceding_line_breaks(grid))
        _validate_multiline_fields(text, separator, grid)
    return grid


def _split_fields(row_text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([row_text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # an oversized field, or a line break outside quotes; Arrow would swallow the exception
        return row_text.split(separator)


def count_line_terminators(text: str) -> int:
    lone_return_count = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_return_count


def convert_spaces_to_tabs(text: str) -> str:
    lines = io.StringIO(text, newline=None)
    rows = (_WHITESPACE_SEPARATED_FIELD.findall(line) if '"' in line else line.split() for line in lines)
    return "".join("\t".join(row) + "\n" for row in rows)


def _sample_lines(text: str, header_line: int | None) -> str:
    """Return the first whole lines of the table, from `header_line` or else from below the leading comments."""
    if header_line:
        skipped_lines = islice(re.finditer(_LINE_TERMINATOR, text), min(header_line - 1, len(text)))
        start = max((terminator.end() for terminator in skipped_lines), default=0)
    else:
        comments = _LEADING_COMMENTS.match(text)
        start = comments.end() if comments else 0
    if start == len(text):  # every line starts with a comment marker, so the marker is data
        start = 0
    end = start + _SAMPLE_CHARACTERS
    for terminator in islice(re.compile(_LINE_TERMINATOR).finditer(text, end), _MIN_SAMPLE_LINES):
        end = terminator.end()
    return text[start:end]


def _count_modal_fields(sample: str, separator: str) -> tuple[int, int]:
    """Return how many lines have the most frequent field count, and that field count."""
    at_field_start = rf'(?<![^\s{re.escape(separator)}]")'
    sample = re.sub(rf'"{at_field_start}[^"]*"("[^"]*")*', "quoted", sample)
    lines = list(islice((line for line in io.StringIO(sample, newline=None) if line.strip()), _SAMPLE_LINES))
    uncommented_lines = [line for line in lines if not line.startswith("#")]
    line_counts = Counter(
        len(line.split()) if separator == " " else line.count(separator) + 1 for line in uncommented_lines or lines
    )
    if 2 * line_counts[1] > max(line_counts.total(), 3):
        return 0, 1
    candidates = ((line_count, field_count) for field_count, line_count in line_counts.items() if field_count > 1)
    return max(candidates, default=(0, 1))


def _detect_separator(sample: str) -> str:
    line_counts = {
        separator: _count_modal_fields(sample, separator)[0] if separator in sample else 0 for separator in _SEPARATORS
    }
    best_separator = max(line_counts, key=line_counts.__getitem__)
    if line_counts[best_separator]:
        return best_separator
    line_count, _ = _count_modal_fields(sample, " ")
    is_single_line = count_line_terminators(sample) == 1
    return " " if line_count >= 2 or (line_count and is_single_line) else best_separator


def _count_preceding_line_breaks(grid: CellGrid) -> np.ndarray:
    """Count, for each row, the line breaks within the quoted fields of all rows above it."""
    break_counts = np.zeros(len(grid), np.int64)
    for column in grid.regular_rows.columns:
        break_counts[grid.regular_indices] += pc.count_substring_regex(column, _LINE_TERMINATOR).to_numpy()
    for row_index, row in grid.ragged_rows.items():
        break_counts[row_index] = sum(map(count_line_terminators, row))
    return np.cumsum(break_counts) - break_counts


def _validate_multiline_fields(text: str, separator: str, grid: CellGrid) -> None:
    """Refuse a stray opening quote, which merges the rows below it into one cell."""
    within_field = rf"[^\r\n{re.escape(separator)}]"
    quoted_field = re.compile(
        rf'"(?<!{within_field}")(?P<content>(?:[^"]++|"")*+)(?P<close>"?)(?P<rest>{within_field}*)'
    )
    line_number, counted_until = int(grid.line_numbers[0]), 0
    for field in quoted_field.finditer(text):
        if "\n" not in field["content"] and "\r" not in field["content"]:
            continue
        line_number += count_line_terminators(text[counted_until : field.start()])
        counted_until = field.start()
        first_line, *other_lines = re.split(_LINE_TERMINATOR, field["content"], maxsplit=_SAMPLE_LINES)
        is_malformed = not field["close"] or field["rest"].strip()
        if is_malformed or _contains_data_row(other_lines, separator, grid, line_number):
            raise InputError(
                f"The quote before {first_line[:40]!r} in line {line_number} is not closed on its line; "
                "close or remove it."
            )


def _contains_data_row(lines: list[str], separator: str, grid: CellGrid, line_number: int) -> bool:
    """Whether one of `lines` has numbers in the same fields as the row that encloses them."""
    number_masks = [_find_numbers(line.split(separator)) for line in lines if line.count(separator) == grid.width - 1]
    number_masks = [number_mask for number_mask in number_masks if any(number_mask)]
    if not number_masks:
        return False
    (enclosing_row,) = grid.get_rows([grid.find_row_index(line_number)])
    return _find_numbers(enclosing_row) in number_masks


def _find_numbers(cells: list[str]) -> list[bool]:
    return [NUMBER_PATTERN.match(cell.strip()) is not None for cell in cells]
