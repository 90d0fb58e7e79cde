"""Converts NumPy and Dask arrays, whose columns are named by position, to tables."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.blocks import compute_row_chunks
from ...data.layout import Layout
from ...data.table import Table, fill_masked_values, is_lazy
from ...errors import InputError
from ...parameters import validate_column_names
from ..column_roles import DATE, GROUPS, LABEL, NOT_CHOSEN, TRUTH, ColumnRoles
from ..groups import combine_groupings, factorize_groups
from ..inference.time_columns import join_named_time


def convert_array(array: Any, roles: ColumnRoles) -> Table:
    """Convert a NumPy or Dask array to a table. A float array is not copied."""
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"The array has {array.ndim} dimensions, not rows by attributes. "
            "Reshape it, or pass a DataArray with sample_dims=."
        )
    if array.dtype.kind not in "biuf":
        raise InputError(f"The array holds {array.dtype} values; convert them to real numbers.")
    if is_lazy(array):
        array = _rechunk_into_whole_rows(array)
    float_dtype = np.result_type(np.float32, array.dtype) if array.itemsize <= 8 else float
    values = fill_masked_values(array.astype(float_dtype, copy=False))

    def get_exact_column(column_index: Any) -> Any:
        return fill_masked_values(array[:, column_index])  # float64 would round long identifiers

    row_count, all_columns = len(values), range(values.shape[1])
    for keyword in ("columns", "label", "by", "time"):
        validate_column_names(getattr(roles, keyword) or (), all_columns, keyword)
    if len(roles.label) > 1:
        raise InputError("An array's rows take one label column; use a DataFrame for several.")
    truth_names = roles.find_truth_names(all_columns)
    ignored: dict[Hashable, str] = {
        **dict.fromkeys((name for name in roles.time or () if name not in (roles.columns or ())), DATE),
        **dict.fromkeys(roles.label, LABEL),
        **dict.fromkeys(roles.by, GROUPS),
        **dict.fromkeys(truth_names, TRUTH),
    }
    columns = tuple(name for name in roles.columns or all_columns if name not in ignored)
    ignored = dict.fromkeys(sorted(set(all_columns) - set(columns)), NOT_CHOSEN) | ignored
    coords = {"row": ("row", np.asarray(get_exact_column(roles.label[0])))} if roles.label else {}
    if roles.time:
        time_parts = {name: pd.Series(np.asarray(get_exact_column(name))) for name in roles.time}
        coords["time"] = ("row", join_named_time(time_parts, roles.time).values.to_numpy())
    groups = combine_groupings([factorize_groups(get_exact_column(name), name) for name in roles.by])
    return Table(
        values=values if columns == tuple(all_columns) else values[:, list(columns)],
        columns=columns,
        layout=Layout(("row",), (row_count,), xr.Coordinates(coords), "time" if roles.time else None),
        ignored=ignored,
        truth=roles.read_truth(truth_names, lambda name: values[:, name], row_count),
        groups=groups.codes,
        group_names=groups.names,
    )


def _rechunk_into_whole_rows(array: Any) -> Any:
    if np.isnan(array.shape).any():
        array = array[:].compute_chunk_sizes()
    if array.size == 0:
        return np.empty(array.shape)
    row_bytes = array.shape[1] * np.result_type(np.float32, array.dtype).itemsize
    (row_chunks,) = compute_row_chunks(array.shape[:1], row_bytes, array.chunks[:1])
    return array.rechunk((row_chunks, -1), method="tasks")
