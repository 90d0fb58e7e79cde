"""Writing Arrow tables as an Excel workbook. A value that a cell cannot hold exactly is written as text."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from ...errors import InputError
from .result_detection import SHEET_NAME

_MAX_ROWS = 1_048_575  # below the header
_MAX_COLUMNS = 16_384
_MAX_TEXT_LENGTH = 32_767
_MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits
_MAX_NUMBER = 9.99e307  # replaces infinity, which a cell cannot hold, and sorts in the same way
_MIN_YEAR = 1900


def write_workbook(schema: pa.Schema, tables: Iterable[pa.Table], row_count: int, path: Path) -> None:
    """Write one sheet with a frozen, filterable header."""
    if row_count > _MAX_ROWS or len(schema) > _MAX_COLUMNS:
        raise InputError(f"A sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns; write CSV or Parquet.")
    # After a failed write to a path, XlsxWriter's open ZipFile prints a traceback when it is collected.
    archive = io.BytesIO()
    workbook = Workbook(archive, {"constant_memory": True, "remove_timezone": True, "tmpdir": path.parent})
    sheet = workbook.add_worksheet(SHEET_NAME)
    try:
        _fill_sheet(workbook, sheet, schema, tables, row_count)
        workbook.close()
    finally:
        for file in (sheet.row_data_fh, sheet.fh):
            with suppress(OSError):  # flushing fails again on a full disk
                file.close()
    path.write_bytes(archive.getbuffer())


def _fill_sheet(
    workbook: Workbook, sheet: Worksheet, schema: pa.Schema, tables: Iterable[pa.Table], row_count: int
) -> None:
    header_format = workbook.add_format({"bold": True})
    cell_formats = [_create_cell_format(workbook, column_type) for column_type in schema.types]
    for column_index, column in enumerate(schema):
        is_wide = pa.types.is_string(column.type) or pa.types.is_temporal(column.type)
        sheet.set_column(column_index, column_index, 24 if is_wide else 12)
        _write_text(sheet, 0, column_index, column.name, header_format)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, row_count, len(schema) - 1)
    for row_index, row_values in enumerate(_iterate_rows(tables), 1):
        for column_index, value in enumerate(row_values):
            cell_value = _convert_value(value)
            if isinstance(cell_value, str):
                _write_text(sheet, row_index, column_index, cell_value, None)
            elif cell_value is not None:
                sheet.write(row_index, column_index, cell_value, cell_formats[column_index])


def _create_cell_format(workbook: Workbook, column_type: pa.DataType) -> Format | None:
    if pa.types.is_date(column_type):
        return workbook.add_format({"num_format": "yyyy-mm-dd"})
    if pa.types.is_timestamp(column_type):
        return workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    if pa.types.is_integer(column_type):
        return workbook.add_format({"num_format": "0"})  # the default format rounds from 12 digits on
    return None


def _iterate_rows(tables: Iterable[pa.Table]) -> Iterator[tuple]:
    for table in tables:
        for batch in table.to_batches(10_000):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _convert_value(value: Any) -> Any:
    if isinstance(value, float):
        return math.copysign(_MAX_NUMBER, value) if math.isinf(value) else value
    if isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER:
        return str(value)
    if isinstance(value, date) and value.year < _MIN_YEAR:
        return str(value)
    if isinstance(value, datetime) and (value.microsecond % 1000 or getattr(value, "nanosecond", 0)):
        return str(value)  # Excel's resolution is one millisecond
    return value


def _write_text(sheet: Worksheet, row_index: int, column_index: int, text: str, cell_format: Format | None) -> None:
    """Write a text cell. `Worksheet.write` would turn some text into a formula or a link."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise InputError(
            f"A cell holds {_MAX_TEXT_LENGTH:,} characters, and a label has {len(text):,}; write CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # `write_string` would emit it as unescaped XML
        sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:])
    else:
        sheet.write_string(row_index, column_index, text, cell_format)
