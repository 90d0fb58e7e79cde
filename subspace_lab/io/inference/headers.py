"""Finds the row of column names among titles, comments and units."""

import re
from typing import NamedTuple

import numpy as np

from ..read_options import ReadOptions
from .cell_grid import CellGrid, trim_trailing_blanks
from .row_kinds import SAMPLE_ROW_COUNT, CellKind, RowSample, starts_with_comment_marker

_MAX_UNIT_ROWS = 3
_COMMENT_LOOKBACK = 10  # the last rows of a long comment block, which may hold the names
_MIN_MONOTONIC_NAMES = 10
_SERIES_COMPARISON_ROWS = 5
_YEAR_RANGE = (1800, 2100)
_UNIT = re.compile(r"[\[(].*[\])]|[-%]|°.?|deg.?|\w{1,4}/\w{1,3}|yr|mo|dy|hr|mn|min|sec|[kcm]?[msgV]|[hk]?Pa|K|ft")
_KEY_VALUE_SEPARATOR = re.compile(r"=|:$|: ")


class Header(NamedTuple):
    names_index: int | None  # the row of the column names
    body_index: int  # the first row below the names and units
    is_uncertain: bool = False  # the names look like data, or there are none


def find_header(grid: CellGrid, options: ReadOptions) -> Header:
    """Locate the names and the first data row. `options.header` overrides the inference."""
    if options.header:
        start_index = grid.find_row_index(options.header)
    else:
        start_index = max(_measure_preamble(grid) - _COMMENT_LOOKBACK, 0)
    row_indices = range(start_index, min(start_index + SAMPLE_ROW_COUNT, len(grid)))
    sample = RowSample(grid, row_indices, options, typical_half="lower")

    if options.header:
        return _skip_unit_rows(sample, 0)
    if options.header == 0:
        return Header(None, row_indices[_find_first_record(grid, sample, options.pad)])
    if not sample.numeric_mask.any():
        uncommented_mask = np.array([not starts_with_comment_marker(row) for row in sample.rows])
        names_index = row_indices[int((sample.filled_counts * uncommented_mask).argmax())]
        return Header(names_index, names_index + 1)

    names_position = _find_word_header(grid, sample)
    if names_position is not None:
        header = _skip_unit_rows(sample, names_position)
        body_position = header.body_index - start_index
        names = sample.get_numeric_cells(names_position)
        is_group_heading = len(set(names)) < sample.numeric_mask.sum()  # as "Sales" above 2019, 2020 and 2021
        if is_group_heading and body_position < len(sample) and _holds_numeric_names(sample, body_position):
            return _skip_unit_rows(sample, body_position)._replace(is_uncertain=True)
        return header

    first_position = _find_first_record(grid, sample, options.pad)
    candidate_mask = (sample.number_counts > 0) & (2 * sample.filled_counts > sample.typical_filled_count)
    names_position = first_position + int(candidate_mask[first_position:].argmax())
    if sample.word_counts[names_position] or _holds_numeric_names(sample, names_position):
        return _skip_unit_rows(sample, names_position)._replace(is_uncertain=True)
    return Header(None, row_indices[first_position], is_uncertain=True)


def remove_comment_marker(row: list[str], column_count: int) -> list[str]:
    """Remove the marker from a commented row of names or units, as numpy.savetxt writes it."""
    if row[:1] in (["#"], ["%"]) and len(row) == column_count + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]] if row else row


def _measure_preamble(grid: CellGrid) -> int:
    """Count the leading rows that may exceed the sample: comments, blank rows and lines of far too few fields."""
    for chunk_start in range(0, len(grid), SAMPLE_ROW_COUNT):
        row_indices = range(chunk_start, min(chunk_start + SAMPLE_ROW_COUNT, len(grid)))
        for row_index, row in zip(row_indices, grid.get_rows(row_indices, 3), strict=True):
            is_short = len(row) < min(grid.width - 1, 3) and len(row) * 2 < grid.width
            is_comment = starts_with_comment_marker(row) and (
                row_index in grid.ragged_rows or not any(cell[:1].isdecimal() for cell in row[1:])
            )
            if any(row) and not is_short and not is_comment:
                return row_index
    return 0


def _count_fields(grid: CellGrid, row_index: int) -> int:
    """Count a row's fields without its comment marker. Surplus blank fields do not count."""
    if row_index not in grid.ragged_rows:
        return grid.width
    row = remove_comment_marker(grid.ragged_rows[row_index], grid.width)
    return max(len(trim_trailing_blanks(row)), min(len(row), grid.width))


def _is_comment(grid: CellGrid, sample: RowSample, position: int) -> bool:
    row = sample.rows[position]
    is_symbol_name = row[0] in ("#", "%") and not grid.is_space_separated  # a column named "#"
    return starts_with_comment_marker(row) and not is_symbol_name


def _find_first_record(grid: CellGrid, sample: RowSample, allow_short_rows: bool) -> int:
    """Return the position of the first row that has the shape of the table."""
    for position, row_index in enumerate(sample.row_indices):
        field_count = _count_fields(grid, row_index)
        has_table_width = field_count == grid.width or (allow_short_rows and field_count < grid.width)
        number_count = sample.number_counts[position]
        is_filled = number_count > 0 or 2 * sample.filled_counts[position] > sample.typical_filled_count
        is_comment = _is_comment(grid, sample, position) and (number_count == 0 or sample.word_counts[position] > 0)
        if has_table_width and is_filled and not is_comment:
            return position
    return 0


def _find_word_header(grid: CellGrid, sample: RowSample) -> int | None:
    """Return the position of the row with the most distinct words above the first full row of numbers."""
    field_counts = np.array([_count_fields(grid, row_index) for row_index in sample.row_indices])
    numeric_row_mask = (sample.number_counts > sample.word_counts) & (field_counts <= grid.width)
    first_numeric = int((numeric_row_mask & (sample.filled_counts >= sample.typical_filled_count)).argmax())
    candidates = [
        position
        for position in range(max(first_numeric, 1))
        if sample.word_counts[position] >= max(sample.number_counts[position], 1)
        and 2 * sample.filled_counts[position] >= sample.typical_filled_count
    ]
    comments = {position for position in range(first_numeric + 1) if _is_comment(grid, sample, position)}

    def can_be_names(position: int) -> bool:
        if position in comments:
            return field_counts[position] == grid.width and _is_commented_header(grid, sample, position, first_numeric)
        if field_counts[position] == grid.width:
            return True
        if field_counts[position] > grid.width and field_counts[position] in field_counts[first_numeric:]:
            return True  # most rows omit their last fields
        if grid.is_space_separated:  # any sentence splits into fields, so only the row names of R excuse a mismatch
            is_one_short = field_counts[position] == grid.width - 1 and position == first_numeric - 1
            return bool(is_one_short and has_row_names(sample.rows[first_numeric:]))
        # A mismatched row directly above the data is reported by the caller. Higher up, it is part of a preamble.
        return all(
            field_counts[below] in (field_counts[position], grid.width) or below in comments
            for below in range(position + 1, first_numeric)
        )

    candidates = [position for position in candidates if can_be_names(position)]
    commented = [position for position in candidates if position in comments]
    uncommented = [
        position
        for position in candidates
        if position not in comments and not (position - 1 in commented and _has_unit_symbols(sample.rows[position]))
    ]
    if uncommented:
        section_numbers = np.cumsum(sample.filled_counts == 0)  # a blank row separates a title from the names

        def rank_candidate(position: int) -> tuple[bool, int, int]:
            cells = zip(sample.rows[position], sample.kinds[position], strict=True)
            distinct_words = {cell for cell, kind in cells if kind == CellKind.WORD}
            return field_counts[position] <= grid.width, section_numbers[position], len(distinct_words)

        best_position = max(uncommented, key=rank_candidate)
        # A name such as "% fat" starts with a comment marker, and may stand below a title.
        later_comments = [position for position in commented if position > best_position]
        return max([best_position, *later_comments], key=rank_candidate)
    if not commented:
        return None
    return max(commented, key=lambda position: (not _has_unit_symbols(sample.rows[position]), position))


def has_row_names(rows: list[list[str]]) -> bool:
    """Whether the first column can hold the row names of R, which are distinct and have no heading."""
    first_cells = [row[0] for row in rows if any(row)]
    has_decimals = any(re.fullmatch(r"-?\d+\.\d+", cell) for cell in first_cells)
    return len(set(first_cells)) == len(first_cells) and not has_decimals


def _is_commented_header(grid: CellGrid, sample: RowSample, position: int, first_numeric: int) -> bool:
    """Whether a comment can hold the names: it is close above the data and is no `key = value` pair."""
    row = sample.rows[position]
    if grid.is_space_separated and row[0] in ("#", "%") and sample.row_indices[position] not in grid.ragged_rows:
        return row[0] == "#" and not sample.numeric_mask[0]  # the marker itself fills a field
    is_key_value = any(_KEY_VALUE_SEPARATOR.search(cell) for cell in row[:3])
    rows_between = np.count_nonzero(sample.word_counts[position + 1 : first_numeric])
    return bool(rows_between <= _MAX_UNIT_ROWS) and not is_key_value


def _has_unit_symbols(row: list[str]) -> bool:
    cells = [cell for raw_cell in row if (cell := raw_cell.lstrip("# "))]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in cells) > len(cells)


def _skip_unit_rows(sample: RowSample, names_position: int) -> Header:
    body_position = names_position + 1
    last_position = min(names_position + 1 + _MAX_UNIT_ROWS, len(sample) - 1)
    while body_position < last_position and _holds_units(sample, body_position):
        body_position += 1
    start_index = sample.row_indices[0]
    return Header(start_index + names_position, start_index + body_position)


def _holds_units(sample: RowSample, position: int) -> bool:
    if set(sample.rows[position]) - {""} == {"-"}:
        return True
    cells = sample.get_numeric_cells(position)
    dimensionless_count = cells.count("1")
    # A row with a timestamp is a record, whatever the instrument wrote for its values.
    if sample.number_counts[position] > dimensionless_count or sample.has_timestamp(position):
        return False
    return bool(sample.word_counts[position]) and 2 * dimensionless_count < len(cells)


def _holds_numeric_names(sample: RowSample, position: int) -> bool:
    """Whether a row of numbers is more regular than the rows below it, as years or wavelengths are."""
    later_positions = position + 1 + np.flatnonzero(sample.number_counts[position + 1 :])[:_SERIES_COMPARISON_ROWS]
    later_grades = [_grade_series(sample.get_numeric_cells(later)) for later in later_positions]
    return bool(later_grades and _grade_series(sample.get_numeric_cells(position)) > np.median(later_grades))


def _grade_series(cells: list[str]) -> int:
    """Return 0 for arbitrary numbers, 1 for a long monotonic series, 2 for even steps or years, and 3 for both."""
    try:
        values = np.array([cell.replace(",", ".") for cell in cells], float)
    except ValueError:
        return 0
    values = values[np.abs(values) < 1e100]  # also drops NaN
    steps = np.diff(values)
    if len(steps) == 0 or not ((steps > 0).all() or (steps < 0).all()):
        return 0
    are_integers = all(cell.isdecimal() for cell in cells)
    are_years = are_integers and _YEAR_RANGE[0] <= values.min() and values.max() <= _YEAR_RANGE[1]
    is_long = len(values) >= _MIN_MONOTONIC_NAMES
    has_even_steps = np.allclose(steps, steps[0]) and (is_long or (are_integers and len(steps) > 1))
    if are_years and has_even_steps:
        return 3
    if are_years or has_even_steps or cells == ["0", "1"]:
        return 2
    return int(is_long)
