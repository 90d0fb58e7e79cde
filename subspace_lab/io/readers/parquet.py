"""Reads Parquet files and directories. Large ones are read a few row groups at a time."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from ...data import blocks
from ...data.levels import count_levels, encode_levels, merge_level_counts
from ...data.table import Array, Table
from ...errors import InputError
from ...formatting import format_name_list
from ..adapters.chunked_frames import HEAD_ROW_COUNT, ChunkedFrame, build_block_array, convert_chunked_frame
from ..adapters.frames import ColumnPlan, convert_records
from ..column_roles import ColumnRoles
from ..inference.categories import sort_dictionary_levels
from ..read_options import ReadOptions
from ..records import Records
from .parquet_parts import ParquetParts, is_numeric_type, open_parquet_parts


def read_parquet(paths: list[Path], roles: ColumnRoles, reading: ReadOptions) -> Table:
    parts = open_parquet_parts(paths)
    row_count = parts.dataset.count_rows()
    if row_count * len(parts.dataset.schema) * 8 <= blocks.SMALL_BYTES:
        return convert_records(Records(read_parquet_frame(parts)), roles, reading)
    return convert_chunked_frame(_ParquetFrame(parts, row_count), roles, reading)


def read_parquet_frame(parts: ParquetParts) -> pd.DataFrame:
    """Read all rows and columns into memory."""
    return _convert_to_frame(parts.dataset.to_table(), parts)


class _ParquetFrame(ChunkedFrame):
    def __init__(self, parts: ParquetParts, row_count: int) -> None:
        self._parts, self.row_count = parts, row_count
        head = parts.dataset.head(HEAD_ROW_COUNT, batch_size=HEAD_ROW_COUNT, batch_readahead=0, fragment_readahead=0)
        self.head = Records(_convert_to_frame(head, parts))

    def count_levels(self, name: Hashable) -> Counter[str] | None:
        batches = self._parts.dataset.to_batches(columns=[str(name)], batch_readahead=0, fragment_readahead=0)
        return merge_level_counts(count_levels(_wrap_column(batch.column(0))) for batch in batches)

    def read_columns(self, names: list[Hashable]) -> Records:
        dataset = self._parts.dataset
        index_names = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        text_names = set(map(str, names))
        stored_names = [name for name in dataset.schema.names if name in text_names or name in index_names]
        return Records(_convert_to_frame(dataset.to_table(stored_names), self._parts))

    def build_values(self, plan: ColumnPlan) -> Array:
        dataset = self._parts.dataset
        attribute_names = [str(name) for name in plan.attributes]
        numeric_names = [name for name in attribute_names if name not in plan.categories]
        if text_names := [name for name in numeric_names if not is_numeric_type(dataset.schema.field(name).type)]:
            raise InputError(
                f"It is too large to convert the text in {format_name_list(text_names)}; store them as numbers."
            )
        return _build_lazy_values(dataset, attribute_names, plan.categories)


def _wrap_column(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(column), copy=False)


def _convert_to_frame(table: pa.Table, parts: ParquetParts) -> pd.DataFrame:
    """Convert the first rows of the dataset, keeping categories and every digit of long integers."""
    for column_index, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(column_index, field.name, _convert_decimals(table.column(column_index)))
    frame = table.to_pandas(date_as_object=False)
    for field, column in zip(table.schema, table.columns, strict=True):
        if field.name not in frame.columns or not frame.columns.is_unique:
            continue
        is_categorical = field.name in parts.categorical_names
        if pa.types.is_integer(field.type) and column.null_count and (is_categorical or field.type.bit_width == 64):
            integer_dtype = pd.UInt64Dtype() if field.type == pa.uint64() else pd.Int64Dtype()
            frame[field.name] = integer_dtype.__from_arrow__(column)
        if is_categorical:
            frame[field.name] = frame[field.name].astype("category")
    if parts.range_index is not None and len(parts.range_index) >= len(frame):
        frame.index = parts.range_index[: len(frame)]
    return sort_dictionary_levels(frame)


def _convert_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Databases store identifiers as decimals, so whole numbers become integers or, past 64 bits, text."""
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64())
    return column.cast(pa.large_string() if column.type.scale == 0 else pa.float64())


def _build_lazy_values(
    dataset: pyarrow.dataset.Dataset, column_names: list[str], categories: dict[Hashable, tuple[str, ...]]
) -> Array:
    schema = dataset.schema
    is_single_precision = all(name in categories or schema.field(name).type == pa.float32() for name in column_names)
    dtype = np.dtype(np.float32 if is_single_precision else np.float64)
    max_row_count = blocks.BLOCK_BYTES // (len(column_names) * dtype.itemsize)
    block_sources: list[tuple[pyarrow.dataset.Fragment, list[int]]] = []
    block_row_counts: list[int] = []
    for fragment in dataset.get_fragments():
        for row_group in fragment.row_groups:
            if row_group.num_rows == 0:
                continue
            is_new_file = not block_sources or block_sources[-1][0] is not fragment
            if is_new_file or block_row_counts[-1] + row_group.num_rows > max_row_count:
                block_sources.append((fragment, []))
                block_row_counts.append(0)
            block_sources[-1][1].append(row_group.id)
            block_row_counts[-1] += row_group.num_rows
    block_readers = [
        partial(_read_block, fragment, row_group_ids, schema, column_names, categories, dtype)
        for fragment, row_group_ids in block_sources
    ]
    return build_block_array(block_readers, block_row_counts, len(column_names), dtype)


def _read_block(
    fragment: pyarrow.dataset.Fragment,
    row_group_ids: list[int],
    schema: pa.Schema,
    column_names: list[str],
    categories: dict[Hashable, tuple[str, ...]],
    dtype: np.dtype,
) -> np.ndarray:
    row_groups = fragment.subset(row_group_ids=row_group_ids)
    table = row_groups.to_table(schema=schema, columns=column_names, use_threads=False)
    columns = [
        encode_levels(_wrap_column(column), categories[name])
        if name in categories
        else _convert_to_floats(column, dtype)
        for name, column in zip(column_names, table.columns, strict=True)
    ]
    return np.stack(columns, dtype=dtype).T


def _convert_to_floats(column: pa.ChunkedArray, dtype: np.dtype) -> np.ndarray:
    if pa.types.is_duration(column.type):
        return column.to_numpy() / np.timedelta64(1, "s")
    return column.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()
