"""Annotations of the sheets of an OpenDocument spreadsheet."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import product
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from .annotations import CellPosition, SheetAnnotations, validate_sheet_extent

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_NUMBER = "{urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_ISO_DURATION = re.compile(r"(-?)P(?:(\d{1,6})D)?T?(?:(\d{1,7})H)?(?:(\d{1,7})M)?(?:(\d{1,9})([.,]\d+)?S)?")


class _CellBlock(NamedTuple):
    """One cell element, which may be repeated over several rows and columns."""

    row_indices: range
    column_indices: range
    attributes: dict[str, str]


class OdsMarkup:
    """The annotations of every sheet. All extents are validated at once, since calamine loads all sheets on opening."""

    def __init__(self, archive: ZipFile) -> None:
        self._duration_styles = _find_duration_styles(archive)
        self._annotations: dict[str, SheetAnnotations] = {}
        with archive.open("content.xml") as stream:
            rows: list[list[_CellBlock]] = []
            row_index = 0
            column_styles: list[tuple[int, str]] = []
            for _, element in ElementTree.iterparse(stream):
                if element.tag == f"{_TABLE}table-row":
                    row_indices = range(row_index, row_index + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
                    rows.append(list(_iterate_filled_cells(element, row_indices)))
                    row_index = row_indices.stop
                    element.clear()
                elif element.tag == f"{_TABLE}table-column":
                    column_end = column_styles[-1][0] if column_styles else 0
                    column_end += int(element.get(f"{_TABLE}number-columns-repeated", 1))
                    column_styles.append((column_end, element.get(f"{_TABLE}default-cell-style-name", "")))
                elif element.tag == f"{_TABLE}table":
                    blocks = [block for row in rows for block in row]
                    self._annotations[element.get(f"{_TABLE}name", "")] = self._annotate_blocks(blocks, column_styles)
                    rows, row_index, column_styles = [], 0, []

    def annotate_sheet(self, sheet_name: str) -> SheetAnnotations:
        return self._annotations[sheet_name]

    def _annotate_blocks(self, blocks: list[_CellBlock], column_styles: list[tuple[int, str]]) -> SheetAnnotations:
        """`column_styles` holds the end index and the default cell style of each run of columns."""
        # Repeats are not counted as values, since a few bytes can repeat one cell a billion times.
        validate_sheet_extent(
            max((block.row_indices.stop for block in blocks), default=0),
            max((block.column_indices.stop for block in blocks), default=0),
            len(blocks),
        )
        annotations = SheetAnnotations()
        for row_indices, column_indices, attributes in blocks:
            positions: Iterator[CellPosition] = product(row_indices, column_indices)
            value_type, value = attributes.get(f"{_OFFICE}value-type"), attributes.get(f"{_OFFICE}value", "")
            if value_type is None and f"{_TABLE}formula" in attributes:
                annotations.uncalculated_cells += positions
            elif value_type == "percentage":
                annotations.percent_cells += positions
            elif value_type == "float" and re.fullmatch("-?[0-9]{16,}", value):
                annotations.replacements |= dict.fromkeys(positions, value)
            elif value_type == "time" and (duration := _parse_duration(attributes)) is not None:
                column_style = next((style for end, style in column_styles if column_indices.start < end), "")
                is_time_of_day = timedelta(0) <= duration < timedelta(days=1)
                if not is_time_of_day or attributes.get(f"{_TABLE}style-name", column_style) in self._duration_styles:
                    annotations.replacements |= dict.fromkeys(positions, duration)
            if (row_span := int(attributes.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                top_left = (row_indices.start, column_indices.start)
                annotations.merged_ranges.append((top_left, (row_indices.start + row_span - 1, column_indices.start)))
        return annotations


def _iterate_filled_cells(row: ElementTree.Element, row_indices: range) -> Iterator[_CellBlock]:
    column_index = 0
    for cell in row:
        column_indices = range(column_index, column_index + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
        column_index = column_indices.stop
        if any(name.startswith(_OFFICE) or name == f"{_TABLE}formula" for name in cell.attrib):
            yield _CellBlock(row_indices, column_indices, cell.attrib)


def _parse_duration(attributes: dict[str, str]) -> timedelta | None:
    match = _ISO_DURATION.fullmatch(attributes.get(f"{_OFFICE}time-value", ""))
    if match is None:
        return None
    days, hours, minutes, seconds, fraction = (float(part.replace(",", ".")) for part in match.groups("0")[1:])
    duration = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds + fraction)
    return -duration if match[1] else duration


def _find_duration_styles(archive: ZipFile) -> set[str]:
    """Return the cell styles whose time format has no hours, or does not wrap at 24 of them."""
    duration_formats: set[str | None] = set()
    formats_by_style: dict[str, str | None] = {}
    for member_name in {"styles.xml", "content.xml"} & set(archive.namelist()):
        with archive.open(member_name) as stream:
            for event, element in ElementTree.iterparse(stream, ("start", "end")):
                if element.tag == f"{_OFFICE}body":  # styles precede the body
                    break
                if event == "end" and element.tag == f"{_NUMBER}time-style":
                    wraps = element.get(f"{_NUMBER}truncate-on-overflow") != "false"
                    if not wraps or element.find(f"{_NUMBER}hours") is None:
                        duration_formats.add(element.get(f"{_STYLE}name", ""))
                elif element.tag == f"{_STYLE}style":
                    formats_by_style[element.get(f"{_STYLE}name", "")] = element.get(f"{_STYLE}data-style-name")
    return {style for style, format_name in formats_by_style.items() if format_name in duration_formats}
