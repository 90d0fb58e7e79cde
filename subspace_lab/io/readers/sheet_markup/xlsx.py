"""Annotations of an Office Open XML sheet."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cache
from xml.etree import ElementTree
from zipfile import ZipFile

from .annotations import CellPosition, SheetAnnotations, validate_sheet_extent

# Sheets are scanned with patterns, which is several times faster than an XML parser's callbacks.
_PREFIX = rb"(?:\w+:)?"
_FILLED_CELL_REFERENCE = re.compile(
    rb"<" + _PREFIX + rb"""c(?=[\s>])(?:[^>]*?\sr=["']([A-Z]{1,7})([0-9]{1,10}))?[^>]*+(?<!/)>(?!</)"""
)
_ROW_OR_CELL = re.compile(
    rb"<" + _PREFIX + rb"(?:row(?=[\s/>])([^>]*+)>|c(?=[\s/>])([^>]*+)>(?:(?<=/>)|(.*?)</" + _PREFIX + rb"c>))", re.S
)
_REFERENCE_ATTRIBUTE = re.compile(rb"""\sr=["']([A-Z]{0,7})([0-9]{1,10})""")
_STYLE_ATTRIBUTE = re.compile(rb"""\ss=["']([0-9]+)""")
_NON_NUMERIC_TYPE = re.compile(rb"""\st=["'](?!n["'])""")
_VALUE = re.compile(rb"<" + _PREFIX + rb"v(?:\s[^>]*)?>([^<]+)")
_FORMULA = re.compile(rb"<" + _PREFIX + rb"f[\s/>]")
_LONG_INTEGER_VALUE = re.compile(rb"v>-?[0-9]{16,}<")
_NEGATIVE_VALUE = b"v>-"
_SCAN_BYTES = 2**22
_MAX_CLOCK_DAYS = 366  # a larger value in a time format is a date whose day is hidden

_BUILTIN_FORMATS = {
    9: "0%", 10: "0.00%", 14: "m/d/yy", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "m/d/yy h:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
}  # fmt: skip


class _FormatKind(Enum):
    PERCENT = auto()
    DURATION = auto()
    CLOCK = auto()
    DATE = auto()
    ZERO_PADDED = auto()


class XlsxMarkup:
    """The styles and sheet paths of one workbook."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._member_names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        workbook = ElementTree.fromstring(self._read_member("xl/workbook.xml"))
        relationships = ElementTree.fromstring(self._read_member("xl/_rels/workbook.xml.rels"))
        targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
        self._sheet_targets = {
            sheet.get("name"): targets[value]
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id") and value in targets
        }
        self._awaits_calculation = _has_true_attribute(workbook, "calcPr", "fullCalcOnLoad")
        uses_1904_dates = _has_true_attribute(workbook, "workbookPr", "date1904")
        self._epoch = datetime(1904, 1, 1) if uses_1904_dates else datetime(1899, 12, 30)
        self._format_codes = self._read_format_codes()
        self._format_kinds = {
            style: kind for style, code in self._format_codes.items() if (kind := _classify_format(code))
        }

    def annotate_sheet(self, sheet_name: str) -> SheetAnnotations:
        """Validate the sheet's extent, and collect its annotations."""
        target = self._sheet_targets[sheet_name].lstrip("/")
        sheet_xml = self._read_member(target if target.startswith("xl/") else f"xl/{target}")
        validate_sheet_extent(*_measure_extent(sheet_xml))
        annotations = SheetAnnotations()
        if not self._needs_cell_scan(sheet_xml):
            return annotations
        zero_results: list[CellPosition] = []
        calculated_columns: set[int] = set()
        for position, attributes, content in _iterate_cells(sheet_xml):
            value = _VALUE.search(content)
            is_numeric = not _NON_NUMERIC_TYPE.search(attributes)
            if _FORMULA.search(content):
                if value is None and is_numeric:
                    annotations.uncalculated_cells.append(position)
                elif value and value[1] == b"0" and is_numeric:
                    zero_results.append(position)
                else:
                    calculated_columns.add(position[1])
            if value and is_numeric:
                style = _STYLE_ATTRIBUTE.search(attributes)
                with suppress(ValueError, OverflowError):  # calamine's reading of the value stands
                    self._annotate_number(annotations, position, value[1].decode(), int(style[1]) if style else 0)
        if self._awaits_calculation:  # a writer that cannot calculate stores 0 as every result
            annotations.uncalculated_cells += [cell for cell in zero_results if cell[1] not in calculated_columns]
        return annotations

    def _needs_cell_scan(self, sheet_xml: bytes) -> bool:
        if _FORMULA.search(sheet_xml) or _LONG_INTEGER_VALUE.search(sheet_xml):
            return True
        for style, kind in self._format_kinds.items():
            # A date needs an annotation only before the epoch.
            value_start = rb"[^>]*+>\s*<" + _PREFIX + _NEGATIVE_VALUE if kind is _FormatKind.DATE else b""
            if style == 0 or re.search(rb"""s=["']%d["']""" % style + value_start, sheet_xml):
                return True
        return False

    def _annotate_number(self, annotations: SheetAnnotations, position: CellPosition, text: str, style: int) -> None:
        kind, number = self._format_kinds.get(style), float(text)
        if kind is _FormatKind.PERCENT:
            annotations.percent_cells.append(position)
        elif kind is _FormatKind.DURATION or (kind is _FormatKind.CLOCK and 1 <= number < _MAX_CLOCK_DAYS):
            annotations.replacements[position] = timedelta(milliseconds=round(number * 86_400_000))
        elif kind is _FormatKind.DATE and number < 0:
            date = self._epoch + timedelta(milliseconds=round(number * 86_400_000))
            annotations.replacements[position] = date.date() if number.is_integer() else date
        elif kind is _FormatKind.ZERO_PADDED and text.isdecimal():
            annotations.replacements[position] = text.zfill(len(self._format_codes[style]))
        elif abs(number) >= 2**53 and text.lstrip("-").isdecimal():
            annotations.replacements[position] = text

    def _read_member(self, name: str) -> bytes:
        member = self._archive.getinfo(self._member_names[name.lower()])
        with self._archive.open(member) as stream:
            return stream.read(member.file_size)

    def _read_format_codes(self) -> dict[int, str]:
        """Return the number format of each cell style."""
        if "xl/styles.xml" not in self._member_names:
            return {}
        styles = ElementTree.fromstring(self._read_member("xl/styles.xml"))
        codes = _BUILTIN_FORMATS | {
            int(element.get("numFmtId", 0)): element.get("formatCode", "")
            for element in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        return {
            style: codes.get(int(element.get("numFmtId", 0)), "")
            for style, element in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }


def _has_true_attribute(workbook: ElementTree.Element, tag: str, attribute: str) -> bool:
    return any(element.get(attribute) in ("1", "true") for element in workbook.iterfind(f"{{*}}{tag}"))


def _classify_format(format_code: str) -> _FormatKind | None:
    if re.fullmatch("00+", format_code):
        return _FormatKind.ZERO_PADDED
    literals_and_colors = r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|am/pm'
    fields = re.sub(literals_and_colors, "", format_code.lower()).split(";")[0]
    if "%" in fields:
        return _FormatKind.PERCENT
    if "d" in fields or "y" in fields:
        return _FormatKind.DATE
    if "[" in fields or ("s" in fields and "h" not in fields):
        return _FormatKind.DURATION
    return _FormatKind.CLOCK if "h" in fields else None


@cache
def _parse_column_index(letters: bytes) -> int:
    column_number = 0
    for letter in letters:
        column_number = 26 * column_number + letter - ord("A") + 1
    return column_number - 1


def _measure_extent(sheet_xml: bytes) -> tuple[int, int, int]:
    """Return the counts of rows, columns and values, ignoring cells that only have a style."""
    row_count = column_count = value_count = 0
    chunk_start = 0
    while chunk_start < len(sheet_xml):
        row_end = sheet_xml.find(b"row>", chunk_start + _SCAN_BYTES)
        chunk_end = len(sheet_xml) if row_end < 0 else row_end
        if references := _FILLED_CELL_REFERENCE.findall(sheet_xml, chunk_start, chunk_end):
            column_letters = {letters for letters, _ in references}
            if b"" in column_letters:
                return _measure_extent_without_references(sheet_xml)
            row_count = max(row_count, *map(int, {row_number for _, row_number in references}))
            column_count = max(column_count, max(map(_parse_column_index, column_letters)) + 1)
            value_count += len(references)
        chunk_start = chunk_end
    return row_count, column_count, value_count


def _measure_extent_without_references(sheet_xml: bytes) -> tuple[int, int, int]:
    row_count = column_count = value_count = 0
    for (row_index, column_index), _, _ in _iterate_cells(sheet_xml):
        row_count, column_count = max(row_count, row_index + 1), max(column_count, column_index + 1)
        value_count += 1
    return row_count, column_count, value_count


def _iterate_cells(sheet_xml: bytes) -> Iterator[tuple[CellPosition, bytes, bytes]]:
    """Yield the position, attributes and content of each non-empty cell. References are optional in the format."""
    row_index = column_index = -1
    for element in _ROW_OR_CELL.finditer(sheet_xml):
        row_attributes, cell_attributes, content = element.groups()
        reference = _REFERENCE_ATTRIBUTE.search(cell_attributes if row_attributes is None else row_attributes)
        if row_attributes is not None:
            row_index, column_index = int(reference[2]) - 1 if reference else row_index + 1, -1
            continue
        if reference:
            row_index, column_index = int(reference[2]) - 1, _parse_column_index(reference[1])
        else:
            column_index += 1
        if content:
            yield (row_index, column_index), cell_attributes, content
