"""Replaces cells of NumPy, masked and Dask arrays."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
lazy import dask.array

from ...data.levels import decode_levels
from ...data.table import Table, is_lazy
from ..attribute_types import map_columns


def replace_array_cells(array: Any, table: Table, cell_mask: Any, replacements: Any) -> Any:
    """Return a copy of an array, whose attributes are named by their column index."""
    column_count = 1 if array.ndim == 1 else array.shape[1]
    if is_lazy(array) and np.isnan(array.shape).any():
        array = array[:].compute_chunk_sizes()
    cell_mask, replacements = select_cells(table, range(column_count), cell_mask, replacements)
    if replacements is not None:
        replacements = decode_numeric_levels(replacements, table, range(column_count)).reshape(array.shape)
    return replace_numbers(array, cell_mask.reshape(array.shape), replacements)


def select_cells(table: Table, names: Sequence[Any], cell_mask: Any, replacements: Any) -> tuple[Any, Any]:
    """Return the mask and the replacements for the columns `names`. Those that are no attributes have an empty mask."""
    column_indices = {name: index for index, name in enumerate(table.columns)}
    selected_indices = [column_indices.get(name, 0) for name in names]
    attribute_mask = np.array([name in column_indices for name in names])
    selected_replacements = None if replacements is None else replacements[:, selected_indices]
    return cell_mask[:, selected_indices] & attribute_mask, selected_replacements


def decode_numeric_levels(replacements: Any, table: Table, names: Sequence[Any]) -> Any:
    """Turn level indices into the numeric codes that they stand for, in those of `names` that are categories."""
    decoders: dict[int, Any] = {
        column_index: partial(decode_levels, level_values=np.array(table.categories[name], float))
        for column_index, name in enumerate(names)
        if name in table.categories
    }
    if not decoders:
        return replacements
    replacements = replacements.astype(float)
    return map_columns(replacements.rechunk({1: -1}) if is_lazy(replacements) else replacements, decoders)


def replace_numbers(values: Any, cell_mask: Any, replacements: Any) -> Any:
    """Return a copy of `values`. Integers and booleans become floats if a cell may need NaN, unless they are masked."""
    is_masked = np.ma.isMaskedArray(dask.array.utils.meta_from_array(values) if is_lazy(values) else values)
    dtype = values.dtype
    if not is_masked and dtype.kind != "f":
        needs_nan = is_lazy(values) or (cell_mask if replacements is None else np.isnan(replacements[cell_mask])).any()
        dtype = np.result_type(np.float32, dtype) if needs_nan else dtype
    if not is_lazy(values):
        return _replace_block(values, cell_mask, replacements, dtype)
    aligned_arrays = [
        None if array is None else dask.array.asarray(array).rechunk(values.chunks, method="tasks")
        for array in (cell_mask, replacements)
    ]
    meta = dask.array.utils.meta_from_array(values, dtype=dtype)
    return dask.array.map_blocks(_replace_block, values, *aligned_arrays, dtype, meta=meta)


def round_to_dtype(numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Round `numbers` to the nearest values of an integer or boolean `dtype`. They stay floats, so NaN remains."""
    if dtype.kind == "f":
        return numbers
    minimum, maximum = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.clip(np.rint(numbers, dtype=float), minimum, maximum)


def _replace_block(values: np.ndarray, cell_mask: np.ndarray, replacements: Any, dtype: np.dtype) -> np.ndarray:
    new_values = np.full(np.count_nonzero(cell_mask), np.nan) if replacements is None else replacements[cell_mask]
    new_values = round_to_dtype(new_values, values.dtype)
    replaced_values = values.astype(dtype)
    if np.ma.isMaskedArray(values):
        new_values = np.ma.array(np.nan_to_num(new_values), mask=np.isnan(new_values))
    replaced_values[cell_mask] = new_values
    return replaced_values
