"""Replaces cells of a table that is too large for memory, in blocks of rows with all their columns."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import xarray as xr
from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef

from ...data import blocks
from ...data.layout import Layout
from ...data.table import Table, is_lazy
from ...errors import CHANGED_DATA_MESSAGE, InputError
from ..loading import is_dask_frame
from ..readers.delimited_blocks import open_delimited_file
from ..readers.long_text_files import list_block_readers
from ..readers.parquet_parts import open_parquet_parts
from ..readers.paths import translate_read_errors
from ..writers.input_data import convert_to_typed_table
from .frames import replace_arrow_cells

_SCHEMA_ROW_COUNT = 10_000  # these rows of a Dask DataFrame give the types of its object columns


class TableBlocks(NamedTuple):
    """Tasks that each return consecutive rows as an Arrow table. An index that labels the rows is a column."""

    schema: pa.Schema
    tasks: list[Task]
    row_counts: list[int]
    dependencies: list[Delayed]  # what the tasks refer to


def has_table_blocks(data: Any, table: Table) -> bool:
    """Whether `table` was loaded in blocks from a Dask DataFrame, Parquet files or a text file."""
    is_table_file = table.file_options is not None and not table.variable_columns
    return is_lazy(table.values) and (is_table_file or is_dask_frame(data))


def list_table_blocks(data: Any, table: Table) -> TableBlocks:
    """Split `data`, from which `table` was loaded, without reading it into memory."""
    if is_dask_frame(data):
        return _list_partitions(data.to_frame() if data.ndim == 1 else data)
    paths, roles, reading = table.file_options
    with translate_read_errors(paths[0].name, "a table"):
        if len(paths) > 1 or paths[0].is_dir() or paths[0].suffix.lower() in (".parquet", ".pq"):
            return _list_row_groups(paths)
        if (file := open_delimited_file(paths[0], roles, reading)) is None:
            raise InputError("It has changed since the run; run the detection again.")
        readers, row_counts = list_block_readers(file, [name for name in table.columns if name not in table.categories])
        return TableBlocks(readers[0]().schema, [Task(None, reader) for reader in readers], row_counts, [])


@dataclass(frozen=True)
class BlockCleaner:
    """Replaces the cells of any block, and gives all blocks one schema."""

    schema: pa.Schema
    attributes: Table  # without rows, and with the names that the columns have in `schema`

    @classmethod
    def create(cls, schema: pa.Schema, table: Table) -> BlockCleaner:
        number_names = {str(name) for name in table.columns if name not in table.categories}
        fields = [(field.name, _widen_type(field.type, field.name in number_names)) for field in schema]
        categories: dict[Hashable, Any] = {str(name): levels for name, levels in table.categories.items()}
        attributes = Table(np.empty((0, 0)), tuple(map(str, table.columns)), Layout((), (), xr.Coordinates()))
        return cls(pa.schema(fields), replace(attributes, categories=categories))

    def clean_block(self, block: pa.Table, cell_mask: np.ndarray, replacements: np.ndarray | None) -> pa.Table:
        if block.num_rows != len(cell_mask):
            raise InputError(CHANGED_DATA_MESSAGE)
        return self._cast(replace_arrow_cells(self._cast(block), self.attributes, cell_mask, replacements))

    def _cast(self, block: pa.Table) -> pa.Table:
        columns = []
        for field, column in zip(self.schema, block.columns, strict=True):
            try:
                columns.append(column.cast(field.type))
            except pa.ArrowInvalid, pa.ArrowNotImplementedError:
                raise InputError(
                    f"Column {field.name!r} holds {field.type} in its first rows, but {column.type} later; "
                    "give it one type."
                ) from None
        return pa.table(columns, schema=self.schema)


def _widen_type(data_type: pa.DataType, is_numeric_attribute: bool) -> pa.DataType:
    """Return a type that also holds the values of later blocks, and any prediction."""
    if pa.types.is_dictionary(data_type):
        value_type = _widen_type(data_type.value_type, is_numeric_attribute)
        return value_type if is_numeric_attribute else pa.dictionary(pa.int32(), value_type, data_type.ordered)
    if is_numeric_attribute and (pa.types.is_decimal(data_type) or pa.types.is_null(data_type)):
        return pa.float64()
    return pa.large_string() if pa.types.is_null(data_type) else data_type


def _list_partitions(frame: Any) -> TableBlocks:
    all_row_counts, all_partitions = frame.map_partitions(len).compute().tolist(), frame.to_delayed()
    indices = np.flatnonzero(all_row_counts).tolist()
    if not indices:
        raise InputError("The data has no rows.")
    partitions = [all_partitions[index] for index in indices]
    schema = convert_to_typed_table(partitions[0].head(_SCHEMA_ROW_COUNT).compute()).schema
    tasks = [Task(None, convert_to_typed_table, TaskRef(partition.key)) for partition in partitions]
    return TableBlocks(schema, tasks, [all_row_counts[index] for index in indices], partitions)


def _list_row_groups(paths: list[Path]) -> TableBlocks:
    parts = open_parquet_parts(paths)
    schema, tasks, row_counts, start = parts.dataset.schema, [], [], 0
    for fragment in parts.dataset.get_fragments():
        for row_groups in _batch_row_groups(fragment.row_groups):
            row_counts.append(sum(row_group.num_rows for row_group in row_groups))
            index = None if parts.range_index is None else parts.range_index[start : start + row_counts[-1]]
            row_group_ids = [row_group.id for row_group in row_groups]
            tasks.append(Task(None, partial(_read_row_groups, fragment, row_group_ids, schema, index)))
            start += row_counts[-1]
    no_index = None if parts.range_index is None else parts.range_index[:0]
    return TableBlocks(_add_index(schema.empty_table(), no_index).schema, tasks, row_counts, [])


def _batch_row_groups(row_groups: list[Any]) -> Iterator[list[Any]]:
    batch, batch_bytes = [], 0
    for row_group in filter(attrgetter("num_rows"), row_groups):
        batch.append(row_group)
        batch_bytes += max(row_group.total_byte_size, row_group.num_rows * row_group.metadata.num_columns * 8)
        if batch_bytes >= blocks.BLOCK_BYTES // 2:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _read_row_groups(
    fragment: pyarrow.dataset.Fragment, row_group_ids: list[int], schema: pa.Schema, index: pd.Index | None
) -> pa.Table:
    return _add_index(fragment.subset(row_group_ids=row_group_ids).to_table(schema=schema, use_threads=False), index)


def _add_index(block: pa.Table, index: pd.Index | None) -> pa.Table:
    """pandas stores a named RangeIndex only as metadata."""
    return block if index is None else block.add_column(0, str(index.name), pa.array(index.to_numpy()))
