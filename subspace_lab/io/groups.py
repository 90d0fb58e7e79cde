"""Assigns group ids to the rows, from the keys that `by=` names."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy import dask.array

from ..data.table import is_lazy
from ..errors import InputError
from ..parameters import validate_column_names

MAX_LAZY_GROUPS = 1_000_000


class Grouping(NamedTuple):
    """The group of each row, and the name of each group."""

    codes: Any  # indices into `names`, NumPy or Dask
    names: tuple[str, ...]


def split_group_key(key: Hashable, available: Collection[Hashable]) -> tuple[Hashable, str]:
    """Return the column and the date part: ("time", "month") for "time.month", and (key, "") for a column."""
    if key not in available and isinstance(key, str):
        column_name, _, date_part = key.rpartition(".")
        if column_name in available:
            return column_name, date_part
    validate_column_names([key], available, "by")
    return key, ""


def factorize_groups(values: Any, name: Hashable, part: str = "") -> Grouping:
    """Number the distinct values of an array of any shape. Missing values form a group of their own."""
    if part:
        try:
            values = getattr(xr.DataArray(values).dt, part).data
        except AttributeError, TypeError:
            raise InputError(
                f"by: {name!r} has no {part!r}. A column of dates has year, season, month, dayofweek and hour."
            ) from None
    if is_lazy(values):
        unique_values = dask.array.unique(values).compute()
        group_keys = pd.Index(pd.factorize(unique_values, sort=True, use_na_sentinel=False)[1])
        group_ids = values.map_blocks(
            _look_up_group_ids, group_keys=group_keys, meta=np.empty((0,) * values.ndim, np.int32)
        )
    else:
        group_ids, group_keys = pd.factorize(values.ravel(), sort=True, use_na_sentinel=False)
        group_ids = group_ids.astype(np.int32).reshape(values.shape)
        group_keys = pd.Index(group_keys, dtype=object if values.dtype == object else None)  # integers stay exact
    return Grouping(group_ids, tuple(map(_format_group_name, group_keys)))


def combine_groupings(groupings: list[Grouping]) -> Grouping:
    """Return one group for each combination of several one-dimensional groupings."""
    if not groupings:
        return Grouping(None, ())
    group_ids, names = groupings[0]
    for grouping in groupings[1:]:
        group_count = len(grouping.names)
        group_ids = group_ids.astype(np.int64) * group_count + grouping.codes
        if not is_lazy(group_ids):
            used_ids, group_ids = np.unique(group_ids, return_inverse=True)
        elif (combination_count := len(names) * group_count) <= MAX_LAZY_GROUPS:
            used_ids = np.arange(combination_count)
        else:
            raise InputError(
                f"by gives {combination_count:,} groups; the limit is {MAX_LAZY_GROUPS:,}. Use fewer keys."
            )
        names = tuple(
            f"{names[group_id // group_count]}, {grouping.names[group_id % group_count]}" for group_id in used_ids
        )
    return Grouping(group_ids.astype(np.int32), names)


def _look_up_group_ids(block: np.ndarray, group_keys: pd.Index) -> np.ndarray:
    return group_keys.get_indexer(block.ravel()).astype(np.int32).reshape(block.shape)


def _format_group_name(value: Any) -> str:
    # One missing value turns integers into floats, which must not rename their groups.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "(missing)" if pd.isna(value) is True else str(value)
