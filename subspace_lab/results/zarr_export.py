"""Exporting the result of chunked data to Zarr, with tasks that compute and write their own rows' cells."""

import os

from ..data.table import is_lazy
from ..execution.executor import Executor
from ..io.extensions import EXPORTS
from ..io.writers.output_paths import validate_output_path
from .export import build_export_dataset, export_result
from .ranked_table import RankedTable
lazy from ..io.writers.drafts import open_draft
lazy from ..pipeline.file_tasks import write_lazy_dataset


def export_with_executor(result: RankedTable, path: str | os.PathLike, executor: Executor) -> None:
    """Write what `export_result` writes. Only a Zarr store of chunked data can be written in parallel."""
    if result.table is not None and is_lazy(result.table.values):
        target = validate_output_path(path, result.protected_files, EXPORTS)
        if target.suffix.lower() == ".zarr":
            dataset = build_export_dataset(result)
            with open_draft(target) as draft:
                write_lazy_dataset(dataset, draft, executor, "exporting cells")
            return
    export_result(result, path)
