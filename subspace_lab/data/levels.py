"""The levels of a category: their text, their counts, and each value's level index."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import dask
lazy import pyarrow as pa

from .table import is_lazy

MAX_LEVEL_COUNT = 1000

_MAX_SPELLING_COUNT = 10 * MAX_LEVEL_COUNT  # distinct values before padding is removed
_HEAD_SIZE = 2 * _MAX_SPELLING_COUNT
_INTEGER_WITH_DECIMAL = re.compile(r"(-?[0-9]+)\.0")


def format_level(value: Any) -> str:
    """Return a value's level. Padding and Unicode normalization make no difference, nor does 7 against 7.0."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip(" \t\r\n\0")
    return match[1] if (match := _INTEGER_WITH_DECIMAL.fullmatch(text)) else text


def count_levels(values: Any) -> Counter[str] | None:
    """Count the levels of a Series, or of a NumPy or Dask array. Returns None if there are far too many."""
    if not is_lazy(values):
        values = values.array if isinstance(values, pd.Series) else values.ravel()
        return merge_level_counts(map(_count_block_levels, (values[:_HEAD_SIZE], values[_HEAD_SIZE:])))
    first_task, *other_tasks = map(dask.delayed(_count_block_levels), values.to_delayed().ravel())
    first_counts = first_task.compute()
    return None if first_counts is None else merge_level_counts([first_counts, *dask.compute(*other_tasks)])


def merge_level_counts(block_counts: Iterable[Counter[str] | None]) -> Counter[str] | None:
    """Add the counts of several blocks. Stops and returns None as soon as there are far too many levels."""
    total_counts: Counter[str] = Counter()
    for counts in block_counts:
        total_counts.update(counts)
        if counts is None or len(total_counts) > _MAX_SPELLING_COUNT:
            return None
    return total_counts


def encode_levels(values: Any, levels: Sequence[str]) -> Any:
    """Return each value's index in `levels` as float32, or NaN if it has none. A Dask array stays lazy."""
    if is_lazy(values):
        return values.map_blocks(encode_levels, levels=levels, meta=np.empty((0,) * values.ndim, np.float32))
    value_indices, distinct_values = _factorize(values)
    level_indices = {level: index for index, level in enumerate(levels)}
    lookup_table = [level_indices.get(format_level(value), np.nan) for value in distinct_values]
    return np.array([*lookup_table, np.nan], np.float32)[value_indices].reshape(values.shape)


def decode_levels(level_indices: Any, level_values: np.ndarray, missing_value: Any = np.nan) -> Any:
    """Return the entry of `level_values` for each index, and `missing_value` for NaN. A Dask array stays lazy."""
    lookup_table = np.append(level_values, np.array(missing_value, level_values.dtype))
    if is_lazy(level_indices):
        meta = np.empty((0,) * level_indices.ndim, lookup_table.dtype)
        return level_indices.map_blocks(
            partial(decode_levels, level_values=level_values, missing_value=missing_value), meta=meta
        )
    is_level = (level_indices >= 0) & (level_indices < len(level_values))
    return lookup_table[np.where(is_level, level_indices, -1).astype(np.intp)]


def find_level_values(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Return each level as `column` most often holds it, such as 7 for "7". An absent level stays text."""
    value_indices, distinct_values = _factorize(column)
    frequency_order = np.argsort(np.bincount(value_indices[value_indices >= 0]), kind="stable")
    values_by_level = {format_level(value): value for value in distinct_values[frequency_order]}
    return np.array([values_by_level.get(level, level) for level in levels], object)


def _count_block_levels(values: Any) -> Counter[str] | None:
    value_indices, distinct_values = _factorize(values)
    if len(distinct_values) > _MAX_SPELLING_COUNT:
        return None
    counts: Counter[str] = Counter()
    for value, count in zip(distinct_values, np.bincount(value_indices[value_indices >= 0]).tolist(), strict=True):
        counts[format_level(value)] += count
    return counts


def _factorize(values: Any) -> tuple[np.ndarray, Any]:
    """Return each value's index among the distinct values, with -1 for a missing one, and the distinct values."""
    values = values.ravel() if isinstance(values, np.ndarray) else getattr(values, "array", values)
    if isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_dictionary(values.dtype.pyarrow_dtype):
        values = pa.array(values).to_pandas().array  # pandas would return the unused dictionary entries too
    try:
        return pd.factorize(values)
    except TypeError, NotImplementedError:  # unhashable cells, such as lists
        return pd.factorize(pd.Series(values).astype(object).map(str, na_action="ignore").to_numpy())
