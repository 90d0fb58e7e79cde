"""Selects, on a sample of rows, the columns that Arrow's CSV parser can convert to floats directly."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..column_roles import ColumnRoles
from ..read_options import ReadOptions
from .column_types import LOSSY_AS_FLOAT, SERIAL_NAME
from .labels import MAX_EXACT_INTEGER, is_named_as_identifier
from .numbers import (
    EVIDENT_DECIMAL_COMMA,
    LOGGER_MISSING_WORDS,
    MISSING_VALUE_WORDS,
    NUMBER_PATTERN,
    match_pattern,
    may_group_thousands,
    parse_plain_numbers,
)
from .variables import is_quality_flag_name


class PlainColumns(NamedTuple):
    """Columns whose text does not matter beyond its numeric value."""

    indices: frozenset[int]
    decimal_mark: str
    is_mark_evident: bool


def select_plain_columns(
    names: list[str], sample: list[pa.Array], implied_mark: str | None, roles: ColumnRoles, options: ReadOptions
) -> PlainColumns:
    """Return the attributes in `sample` that hold plain numbers with one unambiguous decimal mark."""
    if any(NUMBER_PATTERN.match(word) for word in options.na_values):  # these are compared as text
        return PlainColumns(frozenset(), ".", False)
    has_commas = options.decimal != "." and any(match_pattern(cells, EVIDENT_DECIMAL_COMMA).any() for cells in sample)
    decimal_mark = "," if has_commas else "."
    is_point_implied = not has_commas and (options.decimal or implied_mark) == "."
    reserved_names: set[Hashable] = {*roles.by, *roles.label, *roles.categories, *(roles.time or ())}
    reserved_names.update(roles.find_truth_names(names))
    name_set = set(names)
    indices, is_mark_evident = set(), False
    for column_index, (name, cells) in enumerate(zip(names, sample, strict=True)):
        if not name or name in reserved_names or (roles.columns and name not in roles.columns):
            continue
        if is_named_as_identifier(name) or SERIAL_NAME.search(name) or is_quality_flag_name(name, name_set):
            continue
        values = convert_plain_cells(cells, decimal_mark, options)
        if values is None or np.isnan(values).all() or match_pattern(cells, LOSSY_AS_FLOAT).any():
            continue
        if has_commas:
            is_evident = bool(match_pattern(cells, EVIDENT_DECIMAL_COMMA).any())
        else:
            is_evident = bool((np.floor(values) < values).any()) and not may_group_thousands(cells, values)
        if is_evident or is_point_implied:
            indices.add(column_index)
        is_mark_evident |= is_evident
    return PlainColumns(frozenset(indices), decimal_mark, is_mark_evident)


def convert_plain_cells(cells: pa.Array, decimal_mark: str, options: ReadOptions) -> np.ndarray | None:
    """Return the values, or None if a cell needs the general inference."""
    if decimal_mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    return parse_plain_numbers(cells, options)


def may_have_rounded_integers(values: np.ndarray) -> bool:
    """Whether a value is in the range of the 64-bit integers that float64 rounds."""
    if values.min(initial=0) > -MAX_EXACT_INTEGER and values.max(initial=0) < MAX_EXACT_INTEGER:
        return False
    magnitudes = np.abs(values)
    return bool(((magnitudes >= MAX_EXACT_INTEGER) & (magnitudes <= 2.0**63)).any())


def list_null_spellings(options: ReadOptions) -> list[str]:
    """List the usual spellings of the missing-value words. Spreadsheet errors are absent, since they get a note."""
    words = [word for word in (*MISSING_VALUE_WORDS, *options.na_values) if not word.startswith("#")]
    return list({*LOGGER_MISSING_WORDS, *words, *map(str.upper, words), *map(str.title, words)})
