"""Finds the totals, footnotes and legend below a table."""

import re

import numpy as np

from ..read_options import ReadOptions
from .cell_grid import CellGrid, trim_trailing_blanks
from .numbers import NUMBER_PATTERN, match_pattern
from .row_kinds import SAMPLE_ROW_COUNT, CellKind, RowSample

TOTAL_LABEL = (
    r"(?i)^\s*((grand|league) )?(totals?|totale?|totaal|sum|summe|somme|gesamt|average|avg|mean|mittelwert):?\s*$"
)
_FOOTNOTE = re.compile(r"^[#*`(©]|: ")
_LEGEND_HEADING = re.compile(r"(?i)(legende?|légende|key|notes?|sources?|abbreviations|variables|codes)(:.*)?")
_MAX_FOOTER_ROWS = 30
_MAX_TOTAL_ROWS = 4
_MAX_LABEL_COLUMNS = 40


def find_footer(grid: CellGrid, keep_mask: np.ndarray, names: list[str], options: ReadOptions) -> list[int]:
    """Return the indices of the last kept rows that are not records."""
    kept_indices = np.flatnonzero(keep_mask)
    legend_indices = _find_legend(grid, kept_indices, names, options)
    body_indices = kept_indices[: len(kept_indices) - len(legend_indices)]
    return sorted(_find_totals_and_footnotes(grid, body_indices, keep_mask) + legend_indices)


def _find_legend(grid: CellGrid, kept_indices: np.ndarray, names: list[str], options: ReadOptions) -> list[int]:
    """A legend is a last block without records that starts below a blank line, with a heading or with a name."""
    row_indices = kept_indices[-2 * SAMPLE_ROW_COUNT :].tolist()
    if len(row_indices) < 2:
        return []
    sample = RowSample(grid, row_indices, options, typical_half="upper")
    if not sample.numeric_mask.any():
        return []
    follows_gap_mask = np.diff(row_indices, prepend=row_indices[0]) > 1
    is_double_spaced = follows_gap_mask.mean() > 0.5
    column_names = set(names) - {""}
    legend_start = len(sample)
    for position in range(len(sample) - 1, 0, -1):
        is_ragged = row_indices[position] in grid.ragged_rows
        has_numbers = sample.number_counts[position] > sample.word_counts[position]
        if sample.has_timestamp(position, at_start=True) or (has_numbers and (options.pad or not is_ragged)):
            break
        if has_numbers or not (sample.kinds[position] == CellKind.WORD).any():
            continue
        first_cell = next(cell for cell in sample.rows[position] if cell)
        defined_term = re.split(r" *[=:]| +- ", first_cell)[0]
        is_record_without_values = not sample.word_counts[position] and CellKind.MISSING in sample.kinds[position]
        starts_block = follows_gap_mask[position] and not is_double_spaced and not is_record_without_values
        if starts_block or _LEGEND_HEADING.fullmatch(first_cell) or defined_term in column_names:
            legend_start = position
    return row_indices[legend_start:]


def _find_totals_and_footnotes(grid: CellGrid, body_indices: np.ndarray, keep_mask: np.ndarray) -> list[int]:
    last_indices = body_indices[1:][-_MAX_FOOTER_ROWS:][::-1].tolist()
    last_rows = grid.get_rows(last_indices, _MAX_LABEL_COLUMNS)
    footer_indices: list[int] = []
    remark_indices: list[int] = []
    for row_index, row in zip(last_indices, last_rows, strict=True):
        column_index, first_cell = next(((index, cell) for index, cell in enumerate(row) if cell), (0, ""))
        if _is_total_label(grid, first_cell, column_index):
            if sum(other_row[column_index : column_index + 1] == [first_cell] for other_row in last_rows) > 1:
                break  # a category of that name
            footer_indices += [*remark_indices, row_index]
            remark_indices = []
        elif column_index < 2 and _is_lone_remark(grid, row_index, first_cell, column_index):
            remark_indices.append(row_index)
            if _FOOTNOTE.search(first_cell) or not keep_mask[row_index - 1]:
                footer_indices += remark_indices
                remark_indices = []
        else:
            break
    return footer_indices


def _is_total_label(grid: CellGrid, cell: str, column_index: int) -> bool:
    if not re.match(TOTAL_LABEL, cell) or column_index >= grid.width:
        return False
    return bool(match_pattern(grid.regular_rows[column_index], TOTAL_LABEL).sum() <= _MAX_TOTAL_ROWS)


def _is_lone_remark(grid: CellGrid, row_index: int, first_cell: str, column_index: int) -> bool:
    if grid.width == 1 or NUMBER_PATTERN.match(first_cell):
        return False
    (row,) = grid.get_rows([row_index])
    return len(trim_trailing_blanks(row)) == column_index + 1
