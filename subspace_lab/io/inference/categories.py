"""Decides which columns are categories, and the order of their levels."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.levels import MAX_LEVEL_COUNT, format_level
from ...errors import InputError
from ..ordering import get_natural_sort_key
from .labels import is_named_as_comment, is_named_as_identifier
from .numbers import MISSING_VALUE_WORDS

_MAX_COMMON_LEVEL_COUNT = 50
_MAX_RARE_FRACTION = 0.1  # of the values, outside the common levels
_MIN_ROWS_PER_LEVEL = 4
_MAX_LEVEL_LENGTH = 60  # characters; longer values are free text
_NAME_TITLE = re.compile(r"(?i:(^|[\W_])(first|last|sur|full|nick|user|file)?names?$)|[a-z]Name$")
_ORDINARY_LEVELS = {"none", "None", "NONE", "-", "Na"}  # missing among numbers, but also "no garage", minus and sodium


def may_be_category(name: Hashable) -> bool:
    """Return False if the title says that the column holds names, identifiers or comments."""
    return not (_NAME_TITLE.search(str(name)) or is_named_as_identifier(name) or is_named_as_comment(name))


def is_categorical_dtype(dtype: Any) -> bool:
    """Return whether `dtype` is a pandas categorical or an Arrow dictionary."""
    is_dictionary = isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype)
    return is_dictionary or isinstance(dtype, pd.CategoricalDtype)


def get_declared_levels(column: Any) -> list[str]:
    """Return the levels that a column's type declares. An unordered Arrow dictionary only follows the row order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(map(format_level, column.dtype.categories))
    if is_categorical_dtype(column.dtype) and column.dtype.pyarrow_dtype.ordered:
        return get_declared_levels(pa.array(column).to_pandas())
    return []


def select_levels(
    name: Hashable,
    counts: Counter[str] | None,
    *,
    is_required: bool,
    declared_levels: Sequence[str] = (),
    na_values: Sequence[str] = (),
) -> tuple[str, ...] | None:
    """Return the levels that occur, in order. Returns None if the column is no category, unless `is_required`."""
    if counts is not None:
        given_words = {"", *map(str.lower, na_values)}
        missing_levels = {level for level in counts if level.lower() in MISSING_VALUE_WORDS}
        missing_levels -= {*declared_levels, *_ORDINARY_LEVELS}
        missing_levels |= {level for level in counts if level.lower() in given_words}
        counts = Counter({level: count for level, count in counts.items() if level not in missing_levels})
    if counts is None or len(counts) > MAX_LEVEL_COUNT:
        if is_required:
            raise InputError(
                f"{name!r} has more than {MAX_LEVEL_COUNT:,} distinct values, which is the limit for a category. "
                "Leave it out of columns= and categories=, or name it in label=."
            )
        return None
    if not is_required and not _has_repeated_levels(counts):
        return None
    return tuple(dict.fromkeys([*(level for level in declared_levels if level in counts), *sort_levels(counts)]))


def sort_levels(levels: Iterable[Any]) -> list[Any]:
    """Sort in natural order, or by value if all levels are numbers."""
    sorted_levels = sorted(levels, key=get_natural_sort_key)
    with suppress(TypeError, ValueError):
        return sorted(sorted_levels, key=float)
    return sorted_levels


def sort_dictionary_levels(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort the levels of a frame from Arrow in place, since an unordered dictionary follows the row order."""
    for column_index, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered and len(dtype.categories) <= MAX_LEVEL_COUNT:
            sorted_levels = pd.Index(sort_levels(dtype.categories), dtype.categories.dtype)
            frame.isetitem(column_index, frame.iloc[:, column_index].cat.reorder_categories(sorted_levels))
    return frame


def _has_repeated_levels(counts: Counter[str]) -> bool:
    """Return whether a modest number of short, repeated levels covers all but a few values."""
    common_counts = {level: count for level, count in counts.most_common(_MAX_COMMON_LEVEL_COUNT) if count > 1}
    covered_count, value_count = sum(common_counts.values()), counts.total()
    return bool(
        len(counts) > 1
        and covered_count >= _MIN_ROWS_PER_LEVEL * max(len(common_counts), 1)
        and value_count - covered_count <= max(_MAX_RARE_FRACTION * value_count, 1)
        and np.median([len(level) for level in counts]) <= _MAX_LEVEL_LENGTH
    )
