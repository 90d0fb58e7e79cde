"""Excel and OpenDocument workbooks."""

import zipfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...errors import InputError
from ...formatting import format_name_list
from ..inference.cell_grid import CellGrid
from ..inference.column_types import format_cell
from ..inference.durations import compute_seconds
from ..inference.numbers import NUMBER_PATTERN, mask_missing_words
from ..inference.table_body import extract_table
from ..read_options import ReadOptions
from ..records import Records
from .limits import validate_unpacked_size
from .sheet_markup.annotations import CellPosition, SheetAnnotations, format_cell_reference
from .sheet_markup.ods import OdsMarkup
from .sheet_markup.xlsx import XlsxMarkup
from .unsupported_formats import create_unsupported_format_error

_MIN_NUMERIC_ROWS = 5  # a sheet with fewer holds notes
_SAMPLE_ROW_COUNT = 200
_ZIP_SIGNATURE = b"PK\x03\x04"
_RECALCULATION_REMEDY = "Open the workbook in a spreadsheet program, recalculate it and save it."


@dataclass
class _Sheet:
    name: str
    rows: list[list[Any]]
    uncalculated_cells: list[CellPosition]


def read_workbook(path: Path, options: ReadOptions) -> Records:
    """Read the sheet `options.sheet`, or else the first visible one that has a table of numbers."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        markup = None
        if file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE:
            markup = _read_markup(stack.enter_context(zipfile.ZipFile(path)), path.stat().st_size)
        file.seek(0)
        workbook = stack.enter_context(CalamineWorkbook.from_filelike(file))
        candidate_names = _list_candidate_sheets(workbook, options.sheet)
        best_count, sheet = -1, _Sheet("", [], [])
        for name in candidate_names:
            candidate = _load_sheet(workbook, name, markup)
            numeric_row_count = _count_numeric_rows(candidate)
            if numeric_row_count > best_count:
                best_count, sheet = numeric_row_count, candidate
            if numeric_row_count >= _MIN_NUMERIC_ROWS:
                break
    records = _extract_records(sheet, options)
    if len(candidate_names) > 1:
        other_names = format_name_list(name for name in candidate_names if name != sheet.name)
        records.notes.insert(
            0, f"Read the sheet {sheet.name!r}, not {other_names}; the reading option sheet changes that."
        )
    return records


def _read_markup(archive: zipfile.ZipFile, packed_bytes: int) -> XlsxMarkup | OdsMarkup:
    validate_unpacked_size(sum(member.file_size for member in archive.infolist()), packed_bytes)
    member_names = archive.namelist()
    if "xl/workbook.bin" in member_names:
        raise create_unsupported_format_error("binary Excel")
    return OdsMarkup(archive) if "content.xml" in member_names else XlsxMarkup(archive)


def _list_candidate_sheets(workbook: CalamineWorkbook, requested_sheet: str | None) -> list[str]:
    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if requested_sheet is None:
        return [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    sheet_names = [sheet.name for sheet in worksheets]
    if requested_sheet in sheet_names:
        return [requested_sheet]
    names_by_number = {str(number): name for number, name in enumerate(sheet_names, 1)}
    if requested_sheet not in names_by_number:
        raise InputError(f"It has no sheet {requested_sheet!r}, only {format_name_list(sheet_names, 20)}.")
    return [names_by_number[requested_sheet]]


def _load_sheet(workbook: CalamineWorkbook, name: str, markup: XlsxMarkup | OdsMarkup | None) -> _Sheet:
    annotations = markup.annotate_sheet(name) if markup else SheetAnnotations()
    reports_merges = not isinstance(markup, OdsMarkup)
    calamine_sheet = workbook.get_sheet_by_name(name, load_merged_cells=reports_merges)
    rows: list[list[Any]] = calamine_sheet.to_python(skip_empty_area=False)
    replacements = annotations.replacements | dict.fromkeys(annotations.uncalculated_cells, "")
    for (row_index, column_index), value in replacements.items():
        if row_index < len(rows) and column_index < len(rows[0]):
            rows[row_index][column_index] = value
    _format_percentages(rows, annotations.percent_cells)
    # A cell that is merged down several rows, as a team beside its players, belongs to each of them.
    for (top, left), (bottom, _) in calamine_sheet.merged_cell_ranges if reports_merges else annotations.merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return _Sheet(name, rows, sorted(annotations.uncalculated_cells))


def _format_percentages(rows: list[list[Any]], percent_cells: list[CellPosition]) -> None:
    """Write 0.63 as 63% in each column whose numbers mostly have a percent format, so that a column has one scale."""
    percent_rows_by_column = defaultdict(list)
    for row_index, column_index in percent_cells:
        percent_rows_by_column[column_index].append(row_index)
    for column_index, percent_row_indices in percent_rows_by_column.items():
        number_indices = [index for index, row in enumerate(rows) if type(row[column_index]) in (int, float)]
        if 2 * len(percent_row_indices) <= len(number_indices):
            continue
        first_percent_index = min(percent_row_indices)
        for row_index in number_indices:
            value = rows[row_index][column_index]
            is_numeric_heading = row_index < first_percent_index and value > 1 and float(value).is_integer()
            if not is_numeric_heading:
                percentage = float(Decimal(repr(value)).scaleb(2))  # 100 * 0.07 is not 7
                rows[row_index][column_index] = format_cell(percentage) + "%"


def _count_numeric_rows(sheet: _Sheet) -> int:
    formula_rows = {row_index for row_index, _ in sheet.uncalculated_cells}
    return sum(
        row_index in formula_rows or any(NUMBER_PATTERN.match(format_cell(cell)) for cell in row)
        for row_index, row in enumerate(sheet.rows[:_SAMPLE_ROW_COUNT])
    )


def _extract_records(sheet: _Sheet, options: ReadOptions) -> Records:
    references = [format_cell_reference(*position) for position in sheet.uncalculated_cells]
    formula_note = f"The formulas in {format_name_list(references, 5, str)} were never calculated"
    if references and not any(type(cell) in (int, float) for row in sheet.rows for cell in row):
        raise InputError(f"{formula_note}, and it has no other numbers. {_RECALCULATION_REMEDY}")
    if not sheet.rows:
        raise InputError("It holds no data.")
    duration_texts: set[str] = set()

    def format_duration(duration: timedelta) -> str:
        duration_texts.add(text := _format_duration(duration))
        return text

    columns = [
        pa.array(
            [format_duration(cell) if type(cell) is timedelta else format_cell(cell) for cell in column],
            pa.large_string(),
        )
        for column in zip(*sheet.rows, strict=True)
    ]
    cells = pa.table(columns, names=[str(column_index) for column_index in range(len(columns))])
    records = extract_table(CellGrid(cells, np.arange(len(sheet.rows)) + 1), options, None)
    if duration_texts:
        _restore_duration_columns(records.frame, duration_texts, options)
    if references:
        records.notes.append(f"{formula_note}, and count as missing. {_RECALCULATION_REMEDY}")
    return records


def _format_duration(duration: timedelta) -> str:
    """Return h:mm:ss, with as many hours as it takes."""
    minutes, seconds = divmod(abs(duration) // timedelta(seconds=1), 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if duration < timedelta(0) else ""
    fraction = f".{abs(duration).microseconds:06}".rstrip(".0")
    return f"{sign}{hours}:{minutes:02}:{seconds:02}{fraction}"


def _restore_duration_columns(frame: pd.DataFrame, duration_texts: set[str], options: ReadOptions) -> None:
    """Convert the columns of declared durations to timedeltas, since their text may pass for times of day."""
    known_texts = pa.array(duration_texts, pa.large_string())
    for column_index, (_, column) in enumerate(list(frame.items())):
        cells = mask_missing_words(pa.array(column.tolist(), pa.large_string()), options)
        if pc.all(pc.is_in(cells.drop_null(), known_texts)).as_py():
            frame.isetitem(column_index, pd.to_timedelta(compute_seconds(cells), unit="s").round("us"))
