"""Weka's ARFF format: attribute declarations, followed by comma-separated rows."""

import re
from dataclasses import replace

import pandas as pd

from ...errors import InputError
from ..inference.categories import sort_levels
from ..inference.table_body import extract_table
from ..read_options import ReadOptions
from ..records import Records
from .delimited import parse_cell_grid

_QUOTED_VALUE = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_ATTRIBUTE = re.compile(rf"^[ \t]*@attribute\s+({_QUOTED_VALUE}|[^\s{{]+)[ \t]*(.*)", re.I | re.M)
_QUOTED_FIELD = re.compile(rf"(?<![^,\t\n]) *({_QUOTED_VALUE}) *")
_NOMINAL_VALUE = re.compile(rf"{_QUOTED_VALUE}|[^,\s][^,]*")
_INSTANCE_WEIGHT = re.compile(r"[,\t] *\{[-+0-9.eE ]+\}[ \t]*$", re.M)
_DATE_TYPE = re.compile(rf"date\s+({_QUOTED_VALUE}|[^\s%]+)", re.I)
_ESCAPED_CHARACTERS = {"t": "\t", "n": " ", "r": " "}  # line breaks become spaces, so that a row stays one line
# Fields of Java's SimpleDateFormat. A longer run of a letter is looked up by its longest prefix here.
_STRPTIME_DIRECTIVES = {
    "y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j", "E": "%a",
    "EEEE": "%A", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "z": "%Z", "Z": "%z", "X": "%z",
}  # fmt: skip


def parse_arff(text: str, options: ReadOptions) -> Records:
    """Nominal and string attributes become categoricals, and dates are parsed with their declared pattern."""
    text = re.sub(r"(?m)^[ \t]*%.*", "", re.sub(r"\r\n?", "\n", text))
    data_marker = re.search(r"(?im)^[ \t]*@data\b.*\n+", text)
    header, body = (text[: data_marker.end()], text[data_marker.end() :]) if data_marker else ("", "")
    declarations = _ATTRIBUTE.findall(header)
    if not declarations or not body:
        raise InputError("It has no @attribute lines followed by @data and rows, so it is not ARFF or was cut off.")
    if body.lstrip().startswith("{"):
        raise InputError("It is sparse ARFF, which is not supported; save it in the dense form.")
    body, weight_count = _INSTANCE_WEIGHT.subn("", body) if "{" in body else (body, 0)
    separator = "," if "," in body else "\t"
    if "'" in body or '"' in body:
        body = _QUOTED_FIELD.sub(_requote_as_csv, body)

    names = [_unquote_value(name) or f"column {index + 1}" for index, (name, _) in enumerate(declarations)]
    grid = parse_cell_grid(body, separator, len(names), first_line=header.count("\n") + 1)
    records = extract_table(grid, replace(options, header=None, footer=False), ".", names)
    for column_index, (_, declared_type) in enumerate(declarations):
        _apply_declared_type(records, column_index, declared_type)
    if weight_count:
        records.notes.append("The instance weights in braces are ignored.")
    return records


def _unquote_value(value: str) -> str:
    if not re.fullmatch(_QUOTED_VALUE, value):
        return value
    return re.sub(r"\\(.)", lambda escape: _ESCAPED_CHARACTERS.get(escape[1], escape[1]), value[1:-1])


def _requote_as_csv(quoted_field: re.Match[str]) -> str:
    return '"' + _unquote_value(quoted_field[1]).replace('"', '""') + '"'


def _apply_declared_type(records: Records, column_index: int, declared_type: str) -> None:
    date_type = _DATE_TYPE.match(declared_type)
    if not date_type and not declared_type.lower().startswith(("{", "string")):
        return
    cells = records.frame.iloc[:, column_index].astype("string").str.strip()
    cells = cells.mask(cells.isin(["?", ""]))
    if date_type:
        records.frame.isetitem(column_index, _parse_declared_dates(cells, _unquote_value(date_type[1]), records))
    else:
        nominal_values = _NOMINAL_VALUE.findall(declared_type.partition("{")[2].rpartition("}")[0])
        declared_levels = [_unquote_value(value.strip()).strip() for value in nominal_values]
        levels = list(dict.fromkeys([*declared_levels, *sort_levels(cells.dropna().unique())]))
        records.frame.isetitem(column_index, cells.astype(pd.CategoricalDtype(levels)).cat.remove_unused_categories())


def _parse_declared_dates(cells: pd.Series, java_pattern: str, records: Records) -> pd.Series:
    strptime_format = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _translate_date_field, java_pattern)
    try:
        dates = pd.to_datetime(cells, format=strptime_format, errors="coerce", utc=True).dt.tz_localize(None)
    except ValueError, re.PatternError:
        raise InputError(f"The date pattern {java_pattern!r} must have a year, and each field only once.") from None
    invalid_mask = dates.isna() & cells.notna()
    if invalid_mask.any():
        row_index = int(invalid_mask.argmax())
        raise InputError(
            f"In column {cells.name!r}, {records.describe_row(row_index)}, {cells.iloc[row_index][:40]!r} does not "
            f"match the declared date pattern {java_pattern!r}. Correct the value or the pattern."
        )
    if "%z" in strptime_format.lower():
        records.notes.append(f"The times in {cells.name!r} are converted to UTC.")
    return dates


def _translate_date_field(field: re.Match[str]) -> str:
    if field[2] is None:  # literal text, in which '' is an apostrophe
        return (field[0].strip("'") or "'").replace("%", "%%")
    for length in range(len(field[0]), 0, -1):
        if directive := _STRPTIME_DIRECTIVES.get(field[0][:length]):
            return directive
    raise InputError(f"The field {field[0]!r} of the date pattern {field.string!r} is not supported.")
