"""Converts a table that is too large for memory. Its attributes stay lazy, and only labels and keys are read."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pandas as pd
lazy import dask.array

from ...data.table import Array, Table
from ...formatting import format_name_list
from ..column_roles import ColumnRoles
from ..inference.column_types import infer_column_types
from ..read_options import ReadOptions
from ..records import Records
from .frames import ColumnPlan, assemble_table, get_index_levels, plan_columns

HEAD_ROW_COUNT = 10_000  # these rows decide the role of each column
_MAX_TEXT_LABEL_COUNT = 10_000_000


class ChunkedFrame(ABC):
    """Named columns that are read in blocks of rows."""

    head: Records  # the first `HEAD_ROW_COUNT` rows
    row_count: int

    @abstractmethod
    def count_levels(self, name: Hashable) -> Counter[str] | None:
        """Count a column's levels in all rows. Returns None if there are far too many."""

    @abstractmethod
    def read_columns(self, names: list[Hashable]) -> Records:
        """Read all rows of these columns, and the index, into memory."""

    @abstractmethod
    def build_values(self, plan: ColumnPlan) -> Array:
        """Return the attributes as a Dask array."""


def convert_chunked_frame(source: ChunkedFrame, roles: ColumnRoles, reading: ReadOptions) -> Table:
    head = source.head
    head_columns, plan = plan_columns(head, roles, reading, source.count_levels)
    lazy_values = source.build_values(plan)
    has_text_labels = any(head_columns[name].dtype.kind == "O" for name in plan.labels)
    if source.row_count > _MAX_TEXT_LABEL_COUNT and has_text_labels and not roles.label:
        head.notes.append(
            f"To save memory, rows go by position and not by {format_name_list(plan.labels)}; label= changes that."
        )
        plan = replace(plan, labels=(), ignored=plan.ignored | dict.fromkeys(plan.labels, "not read"))

    eager_names = {*plan.labels, *plan.truth_names[:1], *(name for name, _ in plan.keys), *plan.date_parts}
    records = source.read_columns([name for name in head.frame.columns if name in eager_names])
    eager_columns = infer_column_types(records, reading, set(), insist=False) | get_index_levels(records.frame.index)
    records.notes, records.units = head.notes, head.units
    table = assemble_table(lazy_values, eager_columns, replace(plan, described=[]), records, roles)
    index = records.frame.index
    if index.name is None and index.equals(pd.RangeIndex(source.row_count)) and not plan.labels:
        coords = table.layout.coords.drop_vars(table.layout.dims)  # positions need no coordinate
        table = replace(table, layout=replace(table.layout, coords=coords))
    return table


def build_block_array(
    block_readers: Sequence[Callable[[], np.ndarray]], row_counts: Sequence[int], column_count: int, dtype: np.dtype
) -> Array:
    """Return a Dask array with one task for each block of rows."""
    array_name = f"read-block-{uuid4().hex}"
    task_graph = {(array_name, block_index, 0): (reader,) for block_index, reader in enumerate(block_readers)}
    return dask.array.Array(task_graph, array_name, (tuple(row_counts), (column_count,)), meta=np.empty((0, 0), dtype))
