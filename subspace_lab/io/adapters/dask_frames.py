"""Converts a Dask DataFrame partition by partition, without collecting it."""

import zlib
from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np
import pandas as pd

from ...data import blocks
from ...data.levels import count_levels, encode_levels, merge_level_counts
from ...data.table import Array, Table
from ...errors import InputError
from ...formatting import format_name_list
from ..column_roles import ColumnRoles
from ..read_options import ReadOptions
from ..records import Records
from .chunked_frames import HEAD_ROW_COUNT, ChunkedFrame, convert_chunked_frame
from .frames import ColumnPlan


class _PartitionSummary(NamedTuple):
    row_count: int
    checksum: int  # depends on the order of the rows
    first_position: int | None  # where the index starts, if it is unnamed and counts up by 1
    level_counts: dict[Hashable, Counter[str] | None]


def convert_dask_frame(frame: Any, roles: ColumnRoles, reading: ReadOptions) -> Table:
    """Return a table whose values are computed from the partitions of a Dask DataFrame or Series."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if not frame.columns.is_unique:
        raise InputError("The Dask DataFrame has repeated column names; rename them.")
    return convert_chunked_frame(_DaskFrame(frame), roles, reading)


class _DaskFrame(ChunkedFrame):
    def __init__(self, frame: Any) -> None:
        partitions = frame.to_delayed()
        summaries = dask.compute(*map(dask.delayed(_summarize_partition), partitions))
        self._summaries = [summary for summary in summaries if summary.row_count]
        # Each later computation of a partition must give the same rows, or labels and values would not match.
        self._partitions = [
            dask.delayed(_validate_partition)(partition, summary.checksum)
            for partition, summary in zip(partitions, summaries, strict=True)
            if summary.row_count
        ]
        if not self._partitions:
            raise InputError("The data has no rows.")
        row_counts = [summary.row_count for summary in self._summaries]
        self.row_count = sum(row_counts)
        offsets = np.cumsum([0, *row_counts[:-1]]).tolist()
        self._has_default_index = all(
            summary.first_position in (0, offset) for summary, offset in zip(self._summaries, offsets, strict=True)
        )
        head_row_counts = [HEAD_ROW_COUNT - offset for offset in offsets if offset < HEAD_ROW_COUNT]
        self.head = self._collect(
            [partition.head(row_count) for partition, row_count in zip(self._partitions, head_row_counts, strict=False)]
        )

    def count_levels(self, name: Hashable) -> Counter[str] | None:
        if all(name in summary.level_counts for summary in self._summaries):
            return merge_level_counts(summary.level_counts[name] for summary in self._summaries)
        return merge_level_counts(dask.compute(*(dask.delayed(count_levels)(part[name]) for part in self._partitions)))

    def read_columns(self, names: list[Hashable]) -> Records:
        if not names and self._has_default_index:
            return Records(pd.DataFrame(index=pd.RangeIndex(self.row_count)))
        return self._collect([partition[names].copy() for partition in self._partitions])

    def build_values(self, plan: ColumnPlan) -> Array:
        dtypes = {name: self.head.frame[name].dtype for name in plan.attributes if name not in plan.categories}
        if text_names := [name for name, dtype in dtypes.items() if dtype.kind not in "biufm"]:
            raise InputError(f"The Dask DataFrame holds {format_name_list(text_names)} as text; convert with astype.")
        dtype = np.dtype(np.float32 if all(dtype == np.float32 for dtype in dtypes.values()) else np.float64)
        shape = (self.row_count, len(plan.attributes))
        convert_partition = dask.delayed(_convert_partition)
        values = dask.array.concatenate(
            [
                dask.array.from_delayed(
                    convert_partition(partition, plan.attributes, plan.categories, dtype),
                    (summary.row_count, shape[1]),
                    dtype,
                )
                for partition, summary in zip(self._partitions, self._summaries, strict=True)
            ]
        )
        (row_chunks,) = blocks.compute_row_chunks(shape[:1], shape[1] * dtype.itemsize, values.chunks[:1])
        return values.rechunk((row_chunks, shape[1]))

    def _collect(self, lazy_frames: list[Any]) -> Records:
        return Records(pd.concat(dask.compute(*lazy_frames), ignore_index=self._has_default_index))


def _summarize_partition(partition: pd.DataFrame) -> _PartitionSummary:
    index, first_position = partition.index, None
    if len(index) and index.name is None and index.dtype.kind in "iu" and (np.diff(index) == 1).all():
        first_position = int(index[0])
    level_counts = {name: count_levels(column) for name, column in partition.items() if column.dtype.kind in "OU"}
    return _PartitionSummary(len(partition), _compute_checksum(partition), first_position, level_counts)


def _compute_checksum(partition: pd.DataFrame) -> int:
    try:
        row_hashes = pd.util.hash_pandas_object(partition)
    except TypeError:  # unhashable cells, such as lists
        row_hashes = pd.util.hash_pandas_object(partition.select_dtypes("number"))
    return zlib.crc32(row_hashes.to_numpy().tobytes())


def _validate_partition(partition: pd.DataFrame, checksum: int) -> pd.DataFrame:
    if _compute_checksum(partition) != checksum:
        raise InputError(
            "The Dask DataFrame gives other rows, or another order of rows, each time that it is computed, as it can "
            "after a shuffle, merge or set_index. Pass frame.persist(), or write it to Parquet first."
        )
    return partition


def _convert_partition(
    partition: pd.DataFrame, names: tuple[Hashable, ...], categories: dict[Hashable, tuple[str, ...]], dtype: np.dtype
) -> np.ndarray:
    columns = []
    for name in names:
        column = partition[name]
        if name in categories:
            columns.append(encode_levels(column, categories[name]))
        else:
            column = column.dt.total_seconds() if column.dtype.kind == "m" else column
            columns.append(column.to_numpy(dtype, na_value=np.nan))
    return np.stack(columns, dtype=dtype).T
