"""JSON Lines: one object per line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..records import Records, create_text_frame
from .limits import validate_column_count, validate_density
from .unsupported_formats import create_unsupported_format_error

# Numbers stay text, so that type inference sees every digit of a long identifier.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_COMMENT_MARKERS = ("#", "//", "```")
_PLAIN_JSON_REMEDY = "Save the table as CSV, or as JSON Lines with one object per line."

JSON_START = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[\s*(\{\s*"|\[\s*[-"0-9]))')


def parse_json_lines(text: str) -> Records:
    """Every key becomes a column, and nested keys are joined by dots. An absent key is a missing value."""
    cells_by_key: dict[str, dict[int, str]] = defaultdict(dict)
    line_numbers: list[int] = []
    for line_number, line in enumerate(text.split("\n" if "\n" in text[:-1] else "\r"), 1):
        if not line.strip() or line.lstrip().startswith(_COMMENT_MARKERS):
            continue
        row_index = len(line_numbers)
        for key, cell in _flatten_object(_parse_object(line, line_number, is_first=row_index == 0)):
            cells_by_key[key][row_index] = cell
        validate_column_count(len(cells_by_key))
        line_numbers.append(line_number)
    row_count = len(line_numbers)
    if row_count == 1:  # a whole JSON document on one line
        raise create_unsupported_format_error("plain JSON", _PLAIN_JSON_REMEDY)
    # An object that is null in some lines has a column for each of its keys, and needs none of its own.
    parent_keys = {key.rpartition(".")[0] for key in cells_by_key}
    cells_by_key = {key: cells for key, cells in cells_by_key.items() if key not in parent_keys or any(cells.values())}
    if not cells_by_key:
        raise InputError("It holds no data.")
    value_count = sum(map(len, cells_by_key.values()))
    validate_density(row_count, len(cells_by_key), value_count, "Use the same keys in every line.")
    columns = [
        pa.array([cells.get(row_index, "") for row_index in range(row_count)], pa.large_string())
        for cells in cells_by_key.values()
    ]
    return Records(create_text_frame(list(cells_by_key), columns), np.array(line_numbers), decimal=".")


def _parse_object(line: str, line_number: int, is_first: bool) -> dict[str, Any]:
    try:
        value = _DECODER.decode(line)
    except json.JSONDecodeError:
        value = None
    if isinstance(value, dict):
        return value
    if is_first:
        raise create_unsupported_format_error("plain JSON", _PLAIN_JSON_REMEDY)
    raise InputError(f"Line {line_number} is not a complete JSON object; correct or remove it.")


def _flatten_object(json_object: dict[str, Any], key_prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in json_object.items():
        if isinstance(value, str):
            yield key_prefix + key, value
        elif isinstance(value, dict):
            yield from _flatten_object(value, f"{key_prefix}{key}.")
        elif value is None:
            yield key_prefix + key, ""
        else:
            yield key_prefix + key, json.dumps(value, ensure_ascii=False)
