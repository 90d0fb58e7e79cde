"""Writing lazy data with tasks that compute, encode and write their own part of it."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from math import prod
from operator import itemgetter
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.array.core import slices_from_chunks
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from .._workarounds.xarray_zarr import encode_for_zarr
from ..data import blocks
from ..errors import InputError
from ..execution.chunks import LazyRows
from ..execution.executor import Executor
from ..execution.tasks import MissingWorkerFileError
from ..io.writers.dataset_encoding import make_chunks_regular
from ..io.writers.drafts import Draft
from ..io.writers.output_paths import translate_write_errors
from ..io.writers.shared_directory import Files, SharedDirectory
from ..io.writers.zarr_chunks import write_template


def run_file_tasks(
    executor: Executor, stage: str, draft: Draft, task_groups: Sequence[Sequence[Task]], dependencies: Sequence[Any]
) -> None:
    """Write into `draft` the `Files` that the tasks return. Each group runs as one task of `executor`.

    The tasks may refer to the keys of the Dask collections `dependencies`.
    """
    name = f"write-files-{uuid.uuid4().hex}"
    layer: dict[Any, Task] = {
        (name, index): Task((name, index), _write_or_return, draft.content, *tasks)
        for index, tasks in enumerate(task_groups)
    }
    graph = HighLevelGraph.from_collections(name, layer, dependencies)
    # As an element of an array, each group is sent with just the subgraph that it needs.
    outcomes = dask.array.Array(graph, name, ((1,) * len(layer),), meta=np.empty(0, object))
    tasks = [(LazyRows(outcomes, slice(index, index + 1)),) for index in range(len(layer))]
    for unwritten_files in _stream_or_run_locally(executor, stage, tasks):
        with translate_write_errors(draft.target):
            draft.content.write_files(unwritten_files)


def write_lazy_dataset(dataset: xr.Dataset, draft: Draft, executor: Executor, stage: str) -> None:
    """Write a new Zarr store. The client writes the metadata and the variables that are in its memory."""
    dataset = make_chunks_regular(dataset)
    with translate_write_errors(draft.target):
        encoders = write_template(dataset, draft.local_path)
    variables = {name: encode_for_zarr(dataset.variables[name], name) for name in encoders}
    task_groups = [
        [Task(None, encoders[name].encode_region, region, TaskRef(key)) for name, region, key in chunks]
        for chunks in _group_chunks(variables)
    ]
    if task_groups:
        run_file_tasks(executor, stage, draft, task_groups, [variable.data for variable in variables.values()])


def _stream_or_run_locally(executor: Executor, stage: str, tasks: list[tuple]) -> Iterator[Files]:
    """If a worker cannot read the input or the stored scores, threads run the remaining tasks."""
    finished_count = 0
    with suppress(MissingWorkerFileError, InputError):  # an InputError with another cause occurs again below
        for files in executor.stream(stage, itemgetter(0), tasks, is_checkpointed=False):
            finished_count += 1
            yield files
    if finished_count < len(tasks):
        with Executor(False, [executor.forward_progress]) as local_executor:
            yield from local_executor.stream(stage, itemgetter(0), tasks[finished_count:])


def _group_chunks(variables: dict[str, xr.Variable]) -> Iterator[list[tuple[str, tuple[slice, ...], Any]]]:
    """Group the chunks that cover the same rows, since they derive from the same block of the table."""
    dims_counts = Counter(variable.dims for variable in variables.values())
    row_dims = max(dims_counts, key=dims_counts.__getitem__, default=())
    chunks_by_origin = defaultdict(list)
    for name, variable in variables.items():
        array = variable.data
        for region, key in zip(slices_from_chunks(array.chunks), flatten(array.__dask_keys__()), strict=True):
            starts: dict[Hashable, int] = {dim: part.start for dim, part in zip(variable.dims, region, strict=True)}
            chunks_by_origin[tuple(starts.get(dim, 0) for dim in row_dims)].append((name, region, key))
    group, group_bytes = [], 0
    for origin in sorted(chunks_by_origin):
        for name, region, key in chunks_by_origin[origin]:
            group.append((name, region, key))
            group_bytes += prod(part.stop - part.start for part in region) * variables[name].dtype.itemsize
        if group_bytes >= blocks.BLOCK_BYTES // 2:
            yield group
            group, group_bytes = [], 0
    if group:
        yield group


def _write_or_return(directory: SharedDirectory, *file_sets: Files) -> np.ndarray:
    return np.array([directory.write_or_return({name: data for files in file_sets for name, data in files.items()})])
