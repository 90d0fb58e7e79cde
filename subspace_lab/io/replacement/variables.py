"""Replaces cells of Datasets and DataArrays. Lazy variables stay lazy."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...data.levels import decode_levels, format_level
from ...data.table import Table, is_lazy
from ..adapters.xarray_objects import convert_to_dataset
from ..inference.variables import get_enumeration
from .arrays import decode_numeric_levels, replace_numbers, select_cells
from .frames import replace_levels


def replace_xarray_cells(data: xr.Dataset | xr.DataArray, table: Table, cell_mask: Any, replacements: Any) -> Any:
    source_variables, attribute_names = convert_to_dataset(data).variables, set(table.columns)
    new_variables = {}
    for name, columns in table.variable_columns.items():
        if attribute_names.isdisjoint(columns):
            continue
        variable_mask, variable_replacements = select_cells(table, columns, cell_mask, replacements)
        if is_lazy(variable_mask) or variable_mask.any():
            variable = source_variables[name].to_base_variable()
            if is_lazy(table.values) and not variable.chunks and isinstance(variable.dtype, np.dtype):
                variable = _chunk_like_rows(variable, table)
            new_variables[name] = _replace_variable(variable, table, columns, variable_mask, variable_replacements)

    new_coords = {name: variable for name, variable in new_variables.items() if name in data.coords}
    new_data = {name: variable for name, variable in new_variables.items() if name not in new_coords}
    cleaned = data.assign_coords(new_coords)
    if isinstance(cleaned, xr.Dataset):
        return cleaned.assign(new_data)
    for variable in new_data.values():
        cleaned = cleaned.copy(deep=False, data=variable.data)
        cleaned.attrs, cleaned.encoding = variable.attrs, variable.encoding
    return cleaned


def _chunk_like_rows(variable: xr.Variable, table: Table) -> xr.Variable:
    chunk_sizes = _unflatten(table.values[:, :1], table, {}).chunksizes
    dataset = xr.Dataset({"values": variable})  # through a Dataset, xarray names the chunks without reading them
    return dataset.chunk({dim: chunk_sizes.get(dim, -1) for dim in variable.dims}).variables["values"]


def _unflatten(cells: Any, table: Table, extra_sizes: dict[Hashable, int]) -> xr.Variable:
    """Put rows by attributes on the sample dimensions and a variable's extra dimensions."""
    return xr.Variable((*table.sample_dims, *extra_sizes), cells.reshape((*table.layout.shape, *extra_sizes.values())))


def _replace_variable(
    variable: xr.Variable, table: Table, columns: list[Hashable], cell_mask: Any, replacements: Any
) -> xr.Variable:
    levels = next((table.categories[name] for name in columns if name in table.categories), ())
    enumeration = {format_level(label): code for label, code in get_enumeration(variable).items()}
    if replacements is not None and levels and enumeration:
        replacements = decode_levels(
            replacements, np.array([enumeration.get(level, np.nan) for level in levels], float)
        )
    elif replacements is not None and variable.dtype.kind in "biuf":
        replacements = decode_numeric_levels(replacements, table, columns)
    cell_mask, replacements = _align_with_variable(variable, table, cell_mask, replacements)

    if variable.dtype.kind in "biuf":
        values = replace_numbers(variable.data, cell_mask, replacements)
    elif isinstance(variable.dtype, np.dtype):
        values = _replace_text(variable, cell_mask, replacements, levels)
    else:  # a pandas extension type, which has one dimension and is in memory
        row_mask = np.asarray(cell_mask)
        level_indices = np.full(len(row_mask), np.nan) if replacements is None else np.asarray(replacements)
        values = replace_levels(pd.Series(variable.data), row_mask, level_indices[row_mask], levels).array
    return xr.Variable(variable.dims, values, variable.attrs, _adapt_encoding(variable, values.dtype))


def _align_with_variable(variable: xr.Variable, table: Table, cell_mask: Any, replacements: Any) -> tuple[Any, Any]:
    """Return both arrays in the variable's shape. A value that several rows share is replaced if any masks it."""
    extra_sizes = {dim: size for dim, size in variable.sizes.items() if dim not in table.sample_dims}
    absent_dims = [dim for dim in table.sample_dims if dim not in variable.dims]
    mask_variable = _unflatten(cell_mask, table, extra_sizes)
    if replacements is not None:
        replacements = _unflatten(replacements, table, extra_sizes)
        if absent_dims:
            replacements = replacements.where(mask_variable).reduce(_reduce_ignoring_nan, absent_dims)
        replacements = replacements.transpose(*variable.dims).data
    mask_variable = mask_variable.any(absent_dims) if absent_dims else mask_variable
    return mask_variable.transpose(*variable.dims).data, replacements


def _reduce_ignoring_nan(values: Any, axis: Any) -> Any:
    maxima = np.where(np.isnan(values), -np.inf, values).max(axis=axis)
    return np.where(np.isneginf(maxima), np.nan, maxima)


def _replace_text(variable: xr.Variable, cell_mask: Any, level_indices: Any, levels: tuple[str, ...]) -> Any:
    """Objects mark a missing value with NaN, and fixed-width text with the empty string."""
    level_values = np.array([level.encode() for level in levels] if variable.dtype.kind == "S" else levels)
    is_object = variable.dtype == object
    missing_value = np.array(np.nan, object) if is_object else np.zeros((), variable.dtype)
    decode = partial(decode_levels, level_values=level_values.astype(object) if is_object else level_values)
    new_values = missing_value if level_indices is None else decode(level_indices, missing_value=missing_value.item())
    values: Any = np.where(cell_mask, new_values, variable.data)
    return values.rechunk(variable.chunks) if is_lazy(values) else values


def _adapt_encoding(variable: xr.Variable, new_dtype: Any) -> dict[Hashable, Any]:
    """Drop a stored type that has no way to mark a missing value."""
    encoding = dict(variable.encoding)
    has_fill_value = any(encoding.get(key) is not None for key in ("_FillValue", "missing_value"))
    is_stored_as_integer = np.dtype(encoding.get("dtype", float)).kind in "biu"
    if new_dtype.kind == "f" and is_stored_as_integer and (not has_fill_value or get_enumeration(variable)):
        for key in ("dtype", "scale_factor", "add_offset", "_Unsigned"):
            encoding.pop(key, None)
    return encoding
