"""Builds a frame's layout: its row labels and the coordinates that accompany them."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ...data.layout import Layout, get_coordinate_name
from ..inference.labels import MAX_EXACT_INTEGER, is_named_as_identifier


def build_layout(
    columns: Mapping[Hashable, pd.Series],
    index: pd.Index,
    label_names: Sequence[Hashable],
    coordinate_names: Sequence[Hashable],
    time_name: Hashable | None,
) -> Layout:
    """Build the layout of one row dimension, labelled by `label_names` or, without any, by `index`."""
    levels = [_convert_to_labels(name, columns[name], name == time_name).rename(name) for name in label_names]
    levels = levels or [_get_index_level(index, level_index) for level_index in range(index.nlevels)]
    default_names = [f"level_{level_index}" for level_index in range(len(levels))] if len(levels) > 1 else ["row"]
    level_names = [
        default_name if level.name is None else get_coordinate_name(level.name)
        for default_name, level in zip(default_names, levels, strict=True)
    ]
    if len(levels) > 1:
        dim = "row" if "row" not in level_names else "rows"
        coords = xr.Coordinates.from_pandas_multiindex(pd.MultiIndex.from_arrays(levels, names=level_names), dim)
    else:
        dim = level_names[0]
        coords = xr.Coordinates({dim: levels[0].rename(dim)})
    other_coords = {
        get_coordinate_name(name): (dim, _convert_to_labels(name, columns[name], name == time_name))
        for name in (*coordinate_names, *(() if time_name is None else (time_name,)))
        if get_coordinate_name(name) not in coords
    }
    coords = coords.assign(xr.Coordinates(other_coords, indexes={}))
    return Layout((dim,), (len(index),), coords, None if time_name is None else get_coordinate_name(time_name))


def convert_to_numpy(column: pd.Series, local_time: bool = False) -> np.ndarray:
    """Convert a column to NumPy. Missing numbers become NaN, or None among integers that float64 would round."""
    if local_time and isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)
    if column.dtype.kind not in "biuf" or not column.hasnans:
        return column.to_numpy()
    values = column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "iu" and (np.abs(values) >= MAX_EXACT_INTEGER).any():
        return column.to_numpy(object, na_value=None)
    return values


def _get_index_level(index: pd.Index, level_index: int) -> pd.Index:
    level = index.get_level_values(level_index)
    if level.dtype.kind in "iu" and not isinstance(level.dtype, np.dtype):  # nullable
        return _convert_to_labels(level.name, pd.Series(level), is_time=False).rename(level.name)
    return level


def _convert_to_labels(name: Hashable, column: pd.Series, is_time: bool) -> pd.Index:
    """Integers with missing values become digit strings, since every format stores those exactly."""
    if column.dtype.kind == "f":
        present_values = column.dropna()
        are_integers = (present_values.abs() < MAX_EXACT_INTEGER).all() and (present_values % 1 == 0).all()
        if are_integers and (not column.hasnans or is_named_as_identifier(name)):
            column = column.astype("Int64")
    if column.dtype.kind in "iu" and column.hasnans and not is_time:
        column = column.astype("string")
    if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column.to_numpy(object, na_value=""), dtype=object, tupleize_cols=False)
    return pd.Index(convert_to_numpy(column) if column.dtype.kind in "biuf" else column)
