"""The input of a result, without its flagged cells."""

import os
from typing import Any

import numpy as np
lazy import dask.array
lazy import pyarrow as pa
lazy from dask.task_spec import Task, TaskRef

from ..data.table import Array, Table, is_lazy
from ..errors import CHANGED_DATA_MESSAGE, InputError
from ..execution.executor import Executor
from ..io.cleaning import replace_cells, write_cleaned
from ..io.extensions import EXPORTS
from ..io.writers.drafts import Draft, open_draft
from ..io.writers.input_data import convert_to_storable_dataset
from ..io.writers.output_paths import validate_output_path
from ..io.writers.result_detection import PARTS_MARKER_NAME, format_part_name
from ..io.writers.shared_directory import Files
from ..io.writers.tables import encode_parquet
from .cell_arrays import compute_cell_array, compute_cell_flags
from .new_rows import load_fitted_columns
from .ranked_table import RankedTable, validate_data_unchanged
lazy from ..io.replacement.table_blocks import BlockCleaner, has_table_blocks, list_table_blocks
lazy from ..pipeline.file_tasks import run_file_tasks, write_lazy_dataset

_STAGE = "writing cleaned data"
_COMPARED_LAZY_ROW_COUNT = 200


def build_clean_data(result: RankedTable, fill: Any) -> Any:
    """Copy the input, with its flagged cells missing or, if `fill` is "predicted", replaced."""
    table = _validate_request(result, fill)
    # The table may be a copy, so only loading the input again shows a later change.
    current_table = load_fitted_columns(result, result.source)
    if len(current_table.values) != len(result.row_scores) or not _has_same_values(table, current_table):
        raise InputError(CHANGED_DATA_MESSAGE)
    return replace_cells(result.source, table, *_compute_changes(result, fill))


def export_clean_data(result: RankedTable, path: str | os.PathLike, fill: Any, executor: Executor) -> None:
    """Write the cleaned copy. The tasks of `executor` write chunked arrays as Zarr, and chunked tables as Parquet."""
    table = _validate_request(result, fill)
    target = validate_output_path(path, result.protected_files, EXPORTS)
    extension = target.suffix.lower()
    if is_lazy(table.values) and extension == ".parquet" and has_table_blocks(result.source, table):
        with open_draft(target) as draft:
            _write_parquet_parts(result, table, fill, draft, executor)
    elif is_lazy(table.values) and extension == ".zarr":
        dataset = convert_to_storable_dataset(build_clean_data(result, fill))
        with open_draft(target) as draft:
            write_lazy_dataset(dataset, draft, executor, _STAGE)
    else:
        write_cleaned(build_clean_data(result, fill), path, result.protected_files)


def _validate_request(result: RankedTable, fill: Any) -> Table:
    """Return the result's table."""
    if fill is not None and not (isinstance(fill, str) and fill == "predicted"):
        raise InputError(f"fill must be None or 'predicted', not {fill!r}.")
    if result.table is None or result.source is None:
        raise InputError("A saved result does not hold its input; load it with data= (in the command, --data).")
    return result.table


def _compute_changes(result: RankedTable, fill: Any) -> tuple[Array, Array | None]:
    """Return the mask of the cells to replace, and any replacements."""
    validate_data_unchanged(result)
    replacements = None if fill is None else compute_cell_array(result, "predicted_values", is_for_flagged_rows=True)
    return compute_cell_flags(result), replacements


def _write_parquet_parts(result: RankedTable, table: Table, fill: Any, draft: Draft, executor: Executor) -> None:
    blocks = list_table_blocks(result.source, table)
    if sum(blocks.row_counts) != len(result.row_scores):
        raise InputError(CHANGED_DATA_MESSAGE)
    cleaner = BlockCleaner.create(blocks.schema, table)
    changes = [
        dask.array.asarray(cells).rechunk((tuple(blocks.row_counts), -1), method="tasks")
        for cells in _compute_changes(result, fill)
        if cells is not None
    ]
    task_groups = [
        [Task(None, _encode_part, index, cleaner, read_task, *(TaskRef((cells.name, index, 0)) for cells in changes))]
        for index, read_task in enumerate(blocks.tasks)
    ]
    run_file_tasks(executor, _STAGE, draft, task_groups, [*changes, *blocks.dependencies])
    (draft.local_path / PARTS_MARKER_NAME).touch()


def _encode_part(
    index: int, cleaner: BlockCleaner, block: pa.Table, cell_mask: np.ndarray, replacements: np.ndarray | None = None
) -> Files:
    return {format_part_name(index): encode_parquet(cleaner.clean_block(block, cell_mask, replacements))}


def _has_same_values(table: Table, other_table: Table) -> bool:
    compared_rows = slice(_COMPARED_LAZY_ROW_COUNT if is_lazy(table.values) else None)
    values, other_values = np.asarray(table.values[compared_rows]), np.asarray(other_table.values[compared_rows])
    return np.allclose(values, other_values, rtol=1e-6, atol=0, equal_nan=True)  # the precision may differ
