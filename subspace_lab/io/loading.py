"""Loads any supported input as a table."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy import pyarrow

from ..data.layout import Layout, get_coordinate_name
from ..data.table import Table, is_lazy
from ..data.time_axis import get_time_candidates, infer_time_name
from ..errors import InputError
from ..formatting import format_name_list
from .adapters.arrays import convert_array
from .adapters.frames import convert_arrow_table, convert_records
from .adapters.xarray_objects import convert_xarray
from .attribute_types import align_levels, assign_periods, encode_numeric_categories, validate_circular
from .column_roles import DATE, GROUPS, ColumnRoles, normalize_names
from .read_options import ReadOptions, validate_read_options
from .readers.paths import read_files
from .records import Records
lazy from .adapters.dask_frames import convert_dask_frame


def load_table(
    data: Any,
    *,
    columns: Any = None,
    sample_dims: Any = None,
    label: Any = None,
    truth: Any = None,
    by: Any = None,
    time: Any = "auto",
    reading: Mapping[str, Any] | None = None,
    categories: Any = False,
    circular: Any = False,
) -> Table:
    """Load any input as rows by attributes. The keywords are those of `detect`."""
    roles = _build_roles(
        columns=columns, sample_dims=sample_dims, label=label, truth=truth, by=by, time=time, categories=categories
    )
    validate_circular(circular)
    return assign_periods(_load_with_roles(data, roles, validate_read_options(reading)), circular)


TYPE_OPTION_NAMES = ("categories", "circular")  # for callers that handle attributes other than plain numbers
LOAD_OPTION_NAMES = tuple(name for name in signature(load_table).parameters if name not in ("data", *TYPE_OPTION_NAMES))


def load_table_as_fitted(
    data: Any,
    columns: Sequence[Hashable],
    load_options: Mapping[str, Any],
    fitted_layout: Layout,
    fitted_ignored: Mapping[Hashable, str],
    categories: Mapping[Hashable, Sequence[str]] | None = None,
    periods: Mapping[Hashable, float] | None = None,
) -> Table:
    """Load new rows with a fitted result's `load_options`, its inferred groups and its coordinates.

    The levels in `categories` keep their indices, and unseen levels follow them. `periods` are the fitted angles.
    """
    fitted_levels = {name: levels for name, levels in (categories or {}).items() if name in columns}
    role_options = {name: value for name, value in load_options.items() if name not in ("reading", *TYPE_OPTION_NAMES)}
    if role_options.get("by") is None:
        inferred_keys = [name for name, reason in fitted_ignored.items() if reason == GROUPS]
        role_options["by"] = inferred_keys or None  # a parameter in the index is not listed, but inferred again
    roles = _build_roles(**role_options, columns=columns, truth=False, categories=list(fitted_levels) or False)
    time_parts = [name for name, reason in fitted_ignored.items() if reason == DATE]
    roles = replace(roles, retained_names={*fitted_layout.coords, *time_parts})
    table = _load_with_roles(data, roles, validate_read_options(load_options.get("reading")))
    fitted_periods = {name: period for name, period in (periods or {}).items() if name in table.columns}
    return replace(align_levels(table, fitted_levels), periods=fitted_periods)


def _build_roles(
    *,
    columns: Any,
    truth: Any,
    sample_dims: Any = None,
    label: Any = None,
    by: Any = None,
    time: Any = "auto",
    categories: Any = False,
) -> ColumnRoles:
    infers_categories = categories is True or (isinstance(categories, str) and categories == "auto")
    infers_time = time is None or time is True or (isinstance(time, str) and time == "auto")
    roles = ColumnRoles(
        columns=None if columns is None else normalize_names(columns, "columns"),
        sample_dims=normalize_names(sample_dims, "sample_dims"),
        label=normalize_names(label, "label"),
        by=normalize_names(by, "by"),
        truth=truth,
        time=None if infers_time else normalize_names(() if time is False else time, "time"),
        infers_groups=by is None,
        categories=() if infers_categories or categories is False else normalize_names(categories, "categories"),
        infers_categories=infers_categories,
        allows_categories=categories is not False,
    )
    if roles.columns == ():
        raise InputError("columns is empty; name at least one, or leave it out.")
    return roles


def _load_with_roles(data: Any, roles: ColumnRoles, read_options: ReadOptions) -> Table:
    table = _convert_input(data, roles, read_options)
    table = encode_numeric_categories(table, roles.categories, read_options.na_values)
    return replace(table, layout=replace(table.layout, time_name=_resolve_time_name(table.layout, roles.time)))


def is_path_input(data: Any) -> bool:
    """Return whether `data` is one path or several."""
    paths = data if isinstance(data, list | tuple) else [data]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def is_dask_frame(data: Any) -> bool:
    """Return whether `data` is a Dask DataFrame or Series, without importing Dask."""
    return hasattr(type(data), "npartitions") and hasattr(type(data), "to_dask_array")


def _convert_input(data: Any, roles: ColumnRoles, read_options: ReadOptions) -> Table:
    if is_path_input(data):
        return read_files(data if isinstance(data, list | tuple) else [data], roles, read_options)
    if isinstance(data, xr.Dataset | xr.DataArray):
        return convert_xarray(data, roles)
    if is_dask_frame(data):
        return convert_dask_frame(data, roles, read_options)
    if isinstance(data, pd.Series):
        data = data.to_frame()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.DataFrame):
        data = convert_arrow_table(pyarrow.table(data))
    if isinstance(data, pd.DataFrame):
        return convert_records(Records(data), roles, read_options)
    return convert_array(coerce_to_array(data), roles)


def _resolve_time_name(layout: Layout, requested_names: tuple[Hashable, ...] | None) -> Hashable | None:
    """Return the coordinate that holds each row's time: the adapter's choice, the requested one, or an inferred one."""
    if requested_names == ():
        return None
    candidates = get_time_candidates(layout)
    if layout.time_name in candidates:
        return layout.time_name
    if requested_names is None:
        return infer_time_name(layout)
    if len(requested_names) == 1 and (name := get_coordinate_name(requested_names[0])) in candidates:
        return name
    raise InputError(
        f"time: {format_name_list(requested_names)} is not one coordinate of dates or numbers along the rows. "
        f"Name one of {format_name_list(candidates)}, or add such a coordinate with assign_coords."
    )


def coerce_to_array(data: Any) -> Any:
    if is_lazy(data):
        return data
    try:
        has_masked_rows = isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data))
        array = np.ma.stack(data) if has_masked_rows else np.asanyarray(data)
        array = array.astype(float) if array.dtype == object else array
    except TypeError, ValueError:
        array = np.empty(())
    if array.ndim == 0:
        raise InputError(
            f"The data must be a path, a DataFrame, an xarray object or rows of numbers, not a {type(data).__name__}."
        )
    return np.asarray(array) if isinstance(array, np.matrix) else array
