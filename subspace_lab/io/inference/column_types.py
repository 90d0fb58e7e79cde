"""Converts a frame's text columns to numbers, durations, booleans, dates or normalized text."""

import re
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..read_options import ReadOptions
from ..records import Records
from .dates import parse_dates, parse_plain_iso
from .durations import parse_durations
from .labels import MAX_EXACT_INTEGER, is_named_as_identifier
from .numbers import PADDING_CHARACTERS, mask_missing_words, match_pattern, parse_numbers

_SAMPLE_SIZE = 200  # cells that show whether a column holds codes
_ROUND_QUANTITY_STEP = 10**6
LOSSY_AS_FLOAT = r"^\s*(0[0-9]|[-+]?[0-9]{16,}\s*$)"
_MAYBE_VALUE = r"(?i)^[^a-z]*(\pN|∞|inf|true|false)|^[a-z]{3,9}\.? \d"  # a number, a boolean, a duration or a date
_MAYBE_CODE = re.compile(r"\s*[-+]?[0-9]+[A-Z]?\s*|[^0-9]*")
SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(no|nr|number|key|code|serial)\.?$)|[a-z](No|Nr|Number|Key|Code)$")
_TIME_NAME = re.compile(r"time|date|epoch|unix|(^|[\W_])(t|ts|at|ns)$", re.I)


def infer_column_types(
    records: Records, reading: ReadOptions, chosen: set[Hashable], insist: bool
) -> dict[Hashable, pd.Series]:
    """Return every column, indexed by position. `chosen` ones may become attributes; with `insist`, all of them do."""
    columns = {name: _unwrap_column(column) for name, column in records.frame.reset_index(drop=True).items()}
    text_columns = {name: _convert_to_text(column) for name, column in columns.items() if column.dtype.kind in "OUS"}
    for name, cells in list(text_columns.items()):
        if (converted := _convert_without_numbers(cells, reading)) is not None:
            columns[name] = converted
            del text_columns[name]
    required_names = chosen if insist else set()
    attribute_names = {name for name in chosen if insist or not is_named_as_identifier(name)}
    number_candidates = {
        name: cells
        for name, cells in text_columns.items()
        if name in required_names or not _holds_codes(name, cells, name in attribute_names)
    }
    numbers = parse_numbers(number_candidates, records, reading, attribute_names)

    for name, column in columns.items():
        if name in numbers:
            columns[name] = pd.Series(_restore_long_integers(text_columns[name], numbers[name]), copy=False)
            continue
        cells = text_columns.get(name)
        if cells is None and column.dtype.kind != "m":
            continue
        values = None
        if name in attribute_names:
            values = parse_durations(name, column if cells is None else cells, records, reading, insist)
        if values is not None:
            columns[name] = pd.Series(values)
        elif cells is not None:
            columns[name] = _convert_text_column(name, cells, records, reading)
    return columns


def format_cell(value: object) -> str:
    """Return a cell's text. A number is formatted so that it parses to itself under either decimal mark."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    text = str(value)
    if isinstance(value, float) and text.endswith(".0"):
        return text[:-2]
    if isinstance(value, float) and "e+" in text and len(text) <= len("1.23456789012345e+18") and 0 < value < 1e25:
        return f"{Decimal(text):f}"  # a long identifier as a spreadsheet stores it, with up to 15 significant digits
    with suppress(TypeError, ValueError):
        if text[-4:-3] == "." and float(value):  # type: ignore[arg-type]
            return text + "0"
    return text


def _unwrap_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "mM":
        return pa.array(column).to_pandas(date_as_object=False)
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype):
        return pa.array(column).to_pandas()
    return column.infer_objects() if column.dtype == object else column


def _convert_to_text(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = pa.array(map(format_cell, column.cat.categories), pa.large_string())
        category_codes = column.cat.codes.to_numpy()
        return categories.take(pa.array(category_codes, mask=category_codes < 0))
    if not isinstance(column.dtype, pd.ArrowDtype | pd.StringDtype) or column.dtype.type is not str:
        column = column.astype(object).map(format_cell, na_action="ignore").astype(object)
    cells = pa.array(column.array, pa.large_string(), from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def _convert_without_numbers(cells: pa.Array, options: ReadOptions) -> pd.Series | None:
    """The fast paths for a long column of ISO dates, or of a few repeated words. Returns None for any other."""
    if len(cells) <= _SAMPLE_SIZE:
        return None
    sample = cells[:_SAMPLE_SIZE]
    if not any(word[:1].isdecimal() for word in options.na_values) and (dates := parse_plain_iso(cells)) is not None:
        return pd.Series(dates, copy=False)
    if match_pattern(sample, _MAYBE_VALUE).any() or 2 * len(pc.unique(sample)) > len(sample):
        return None
    encoded = cells.dictionary_encode()
    words = encoded.dictionary
    if match_pattern(words, _MAYBE_VALUE).any() or mask_missing_words(words, options).null_count == len(words):
        return None
    return pd.Series(pa.array(_normalize_text(words)).take(encoded.indices), dtype=pd.StringDtype("pyarrow"))


def _holds_codes(name: Hashable, cells: pa.Array, may_be_attribute: bool) -> bool:
    """Whether the cells are codes that parsing as numbers would alter, such as 007, 7E or a 19-digit key."""
    if not may_be_attribute and match_pattern(cells, LOSSY_AS_FLOAT).any():
        return True
    if SERIAL_NAME.search(str(name)) and match_pattern(cells, r"^\s*(0[0-9]+|[0-9]{16,})\s*$").any():
        return True
    if len(cells) == 0 or not _MAYBE_CODE.fullmatch(cells[0].as_py() or ""):  # spares most columns the patterns
        return False
    sample = mask_missing_words(cells[:_SAMPLE_SIZE], ReadOptions()).drop_null().to_pylist()
    if all(re.fullmatch("[0-9]+[A-Z]", cell) for cell in sample):  # seats and wells, unless the letters are units
        return not all(cell[-1] in "CFKLMVW" for cell in sample)
    long_cells = [cell for cell in sample if len(cell) > 8]
    phone_number_count = sum(re.fullmatch("00?[1-9][0-9]{7,}", cell) is not None for cell in long_cells)
    # Large round numbers are quantities, such as a GDP, and nanosecond timestamps are times.
    long_key_count = sum(re.fullmatch("-?[0-9]{16,}(?<!000000)", cell) is not None for cell in long_cells)
    if _TIME_NAME.search(str(name)):
        long_key_count = 0
    return 2 * max(phone_number_count, long_key_count) > len(sample)


def _restore_long_integers(cells: pa.Array, values: np.ndarray) -> np.ndarray:
    """Return int64 values if the cells are integers that float64 has rounded, unless all are round quantities."""
    if (np.abs(values) >= MAX_EXACT_INTEGER).any() and cells.null_count == 0:
        with suppress(pa.ArrowInvalid):
            integers = pc.utf8_trim_whitespace(cells).cast(pa.int64()).to_numpy()
            if (integers % _ROUND_QUANTITY_STEP).any():
                return integers
    return values


def _convert_text_column(name: Hashable, cells: pa.Array, records: Records, options: ReadOptions) -> pd.Series:
    if (booleans := _parse_booleans(cells, options)) is not None:
        return pd.Series(booleans, copy=False)
    if (dates := parse_dates(name, cells, records, options)) is not None:
        return pd.Series(dates, copy=False)
    return _normalize_text(cells)


def _parse_booleans(cells: pa.Array, options: ReadOptions) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        mask_missing_words(cells[:1], options).cast(pa.bool_())  # most text fails here, without a pass over the column
        if match_pattern(cells, r"(?i)^\s*(true|false)\s*$").any():
            return mask_missing_words(cells, options).cast(pa.bool_()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _normalize_text(cells: pa.Array) -> pd.Series:
    """Trim the cells and unify their accents and spaces, so that text that looks equal is equal."""
    cells = pc.utf8_trim(cells, PADDING_CHARACTERS)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    text = pd.Series(cells, dtype=pd.StringDtype("pyarrow"))
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return text
    return text.str.normalize("NFC").str.replace("\N{NO-BREAK SPACE}", " ")
