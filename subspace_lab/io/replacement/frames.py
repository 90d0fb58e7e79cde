"""Replaces cells of DataFrames and Arrow tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.levels import decode_levels, find_level_values
from ...data.table import Table
from ..adapters.frames import convert_arrow_table, deduplicate_names
from ..records import Records
from .arrays import round_to_dtype


def replace_frame_cells(frame: pd.DataFrame, table: Table, cell_mask: Any, replacements: Any) -> pd.DataFrame:
    cleaned_frame = frame.copy()
    for column_index, attribute_index in _match_changed_columns(frame, table, cell_mask):
        column = _replace_column(frame.iloc[:, column_index], table, attribute_index, cell_mask, replacements)
        cleaned_frame.isetitem(column_index, column.set_axis(frame.index))
    return cleaned_frame


def replace_arrow_cells(data: pa.Table, table: Table, cell_mask: Any, replacements: Any) -> pa.Table:
    index_names = (data.schema.pandas_metadata or {}).get("index_columns", [])
    field_indices = [index for index, name in enumerate(data.column_names) if name not in index_names]
    for column_index, attribute_index in _match_changed_columns(convert_arrow_table(data[:0]), table, cell_mask):
        field_index = field_indices[column_index]
        column = pd.Series(pd.arrays.ArrowExtensionArray(data.column(field_index)))
        cells = pa.array(_replace_column(column, table, attribute_index, cell_mask, replacements))
        data = data.set_column(field_index, data.field(field_index).with_type(cells.type).with_nullable(True), cells)
    return data


def replace_levels(column: pd.Series, row_mask: np.ndarray, level_indices: np.ndarray, levels: Sequence[str]) -> Any:
    """Put one level into each row of `row_mask`, spelled and typed as elsewhere in `column`."""
    new_values = decode_levels(level_indices, _find_typed_levels(column, levels))
    if isinstance(column.dtype, pd.CategoricalDtype):
        unseen_levels = pd.Index(new_values).dropna().unique().difference(column.cat.categories)
        column = column.cat.add_categories(unseen_levels) if len(unseen_levels) else column
    return _assign_values(column, row_mask, new_values)


def _find_typed_levels(column: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """One block of a column of numbers or booleans may lack a level, which must not become text."""
    level_values = find_level_values(column, levels)
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if dtype.kind in "biuf":
        for index, value in enumerate(level_values):
            if isinstance(value, str):
                level_values[index] = value == "True" if dtype.kind == "b" else pd.to_numeric(value, errors="coerce")
    return level_values


def _match_changed_columns(frame: pd.DataFrame, table: Table, cell_mask: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the index in `frame` and the index in `table` of each attribute with a masked cell."""
    column_indices = {name: index for index, name in enumerate(deduplicate_names(Records(frame)))}
    for attribute_index in np.flatnonzero(cell_mask.any(axis=0)).tolist():
        yield column_indices[table.columns[attribute_index]], attribute_index


def _replace_column(column: pd.Series, table: Table, attribute_index: int, cell_mask: Any, replacements: Any) -> Any:
    dtype, name, row_mask = column.dtype, table.columns[attribute_index], cell_mask[:, attribute_index]
    column = column.reset_index(drop=True)
    if isinstance(dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        categorical = _replace_column(pa.array(column).to_pandas(), table, attribute_index, cell_mask, replacements)
        if not isinstance(categorical.dtype, pd.CategoricalDtype):
            return categorical
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(categorical).cast(dtype.pyarrow_dtype)))
    if replacements is None:
        return _assign_values(column, row_mask, np.full(np.count_nonzero(row_mask), np.nan))
    numbers = replacements[row_mask, attribute_index].astype(float)
    if name in table.categories:
        return replace_levels(column, row_mask, numbers, table.categories[name])
    if column.dtype.kind == "m":
        return _assign_values(column, row_mask, pd.to_timedelta(numbers, "s").as_unit(column.dt.unit).to_numpy())
    if column.dtype.kind not in "biuf":  # a number among text such as "1,5 %" would not be read in the same way
        column = pd.Series(np.asarray(table.values[:, attribute_index]))
    return _assign_values(column, row_mask, round_to_dtype(numbers, getattr(column.dtype, "numpy_dtype", column.dtype)))


def _assign_values(column: pd.Series, row_mask: np.ndarray, new_values: np.ndarray) -> pd.Series:
    missing_mask = pd.isna(new_values)
    if missing_mask.any() and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
        column = pd.Series(pd.array(column.to_numpy()))  # the nullable type of the same width
    column, row_indices = column.copy(), np.flatnonzero(row_mask)
    if not missing_mask.all():
        present_values = new_values[~missing_mask]
        if column.dtype.kind in "biuf":
            present_values = present_values.astype(getattr(column.dtype, "numpy_dtype", column.dtype))
        column.iloc[row_indices[~missing_mask]] = present_values
    if missing_mask.any():
        column.iloc[row_indices[missing_mask]] = None
    return column
