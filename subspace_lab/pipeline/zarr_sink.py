"""Writing scores to a Zarr store, on the input's dimensions and coordinates. The client receives only summaries.

Blocks follow the input's chunks, a store's chunks must be regular, and flags need the threshold. Each scoring task
therefore writes a temporary part, and a second stage converts the parts into the store's chunks.
"""

import json
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate, pairwise, product
from math import prod
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.task_spec import Task

from ..data.layout import Layout
from ..data.table import Array
from ..errors import InputError
from ..execution.checkpoint import get_result_file_name
from ..execution.executor import Executor
from ..execution.slices import split_by_size
from ..io.remote import read_member
from ..io.writers.dataset_encoding import encode_dataset
from ..io.writers.drafts import Draft, open_draft
from ..io.writers.output_paths import translate_write_errors
from ..io.writers.result_detection import HAS_TRUTH
from ..io.writers.shared_directory import ACCESS_ERRORS, SharedDirectory, share_local_directory
from ..io.writers.zarr_chunks import ChunkEncoder, read_chunk, write_template
from ..models.ensemble import RowScores
from .blocks import Block
from .score_parts import ScorePart, apply_to_scores, encode_part, read_row_scores, read_summary, score_into_part
from .sink import SCORING_STAGE, Sink

_CHUNK_ROWS = 2**20
_RUN_ID_ATTRIBUTE = "subspace_lab_run"
_DTYPES = {"score": np.float64, "best_subspace": np.int32, "flag": np.bool_}


@contextmanager
def open_zarr_sink(layout: Layout, store: Path) -> Iterator[Sink]:
    """Yield a sink that writes a draft. The draft replaces `store` in one step, once it is complete."""
    with open_draft(store) as draft, ExitStack() as stack:
        yield ZarrSink(layout, draft, stack)


class ZarrSink(Sink):
    """Workers read and write the files. The client does so for a worker that cannot access them."""

    store: Path

    def __init__(self, layout: Layout, draft: Draft, stack: ExitStack) -> None:
        self.store, self._draft, self._stack = draft.target, draft, stack
        self._run_id = uuid.uuid4().hex
        self._executor: Executor | None = None  # None if the client has written the parts
        self._parts: list[ScorePart] = []  # in the table's order
        self._chunks = normalize_chunks(_choose_chunk_shape(layout.shape), layout.shape)
        self._regions = slices_from_chunks(self._chunks)
        self._chunk_sizes = tuple(map(prod, product(*self._chunks)))
        self._chunk_rows = [slice(*bounds) for bounds in pairwise(accumulate(self._chunk_sizes, initial=0))]

    def score_blocks[T](
        self, executor: Executor, function: Callable[..., tuple[RowScores, T]], tasks: list[tuple], blocks: list[Block]
    ) -> Iterator[tuple[Block, T]]:
        self._executor = executor
        checkpoint_directory = executor.reserve_stage_directory(SCORING_STAGE, [block.size for block in blocks])
        directory, error_path = self._draft.scratch, checkpoint_directory or self.store
        if checkpoint_directory:
            with translate_write_errors(checkpoint_directory):
                directory = self._stack.enter_context(share_local_directory(checkpoint_directory))
        self._parts = [
            ScorePart(block.rows, directory, get_result_file_name(index)) for index, block in enumerate(blocks)
        ]
        pending_tasks = dict(enumerate(tasks))
        for index, summary in self._restore_summaries(checkpoint_directory) if checkpoint_directory else ():
            del pending_tasks[index]
            yield blocks[index], summary
        part_tasks = [(self._parts[index], function, *task) for index, task in pending_tasks.items()]
        sizes = [blocks[index].size for index in pending_tasks]
        results = executor.stream(SCORING_STAGE, score_into_part, part_tasks, sizes, is_checkpointed=False)
        for index, (summary, unwritten_files) in zip(pending_tasks, results, strict=True):
            with translate_write_errors(error_path):
                directory.write_files(unwritten_files)
            yield blocks[index], summary

    def write_block(self, row_slice: slice, row_scores: RowScores) -> None:
        for offsets in split_by_size(len(row_scores.scores), _CHUNK_ROWS):
            rows = slice(row_slice.start + offsets.start, row_slice.start + offsets.stop)
            part = ScorePart(rows, self._draft.scratch, get_result_file_name(len(self._parts)))
            content = encode_part(RowScores(row_scores.scores[offsets], row_scores.best[offsets]), None)
            with translate_write_errors(self.store):
                part.directory.write_files({part.file_name: content})
            self._parts.append(part)

    def map_scores[T](
        self, stage: str, function: Callable[..., T], *arguments: Any, row_slices: Sequence[slice] | None = None
    ) -> Iterator[T]:
        tasks = [
            (self._select_parts(rows), rows, function, *arguments)
            for rows in (self._chunk_rows if row_slices is None else row_slices)
        ]
        return self._run_file_tasks(stage, apply_to_scores, tasks)

    def write_summary(self, build_dataset: Callable[[], xr.Dataset]) -> None:
        dataset = encode_dataset(build_dataset().assign_attrs({_RUN_ID_ATTRIBUTE: self._run_id}))
        if "truth" in dataset and dataset["truth"].chunks:  # the input would have to be read again
            del dataset["truth"], dataset.attrs[HAS_TRUTH]
        for name, dtype in _DTYPES.items():
            dataset[name].data = dask.array.empty(dataset[name].shape, chunks=self._chunks, dtype=dtype)
        with translate_write_errors(self.store):
            encoders = write_template(dataset, self._draft.local_path)
        tasks = [
            (self._select_parts(rows), rows, self._draft.content, encoders, region, dataset.attrs["threshold"])
            for rows, region in zip(self._chunk_rows, self._regions, strict=True)
        ]
        list(self._run_file_tasks("writing scores", _write_chunk, tasks))

    def get_arrays(self) -> tuple[Array, Array]:
        return self._create_lazy_array("score"), self._create_lazy_array("best_subspace")

    def _restore_summaries(self, directory: Path) -> Iterator[tuple[int, Any]]:
        """Yield the index and the summary of each intact part that an interrupted run has left."""
        indices = [index for index, part in enumerate(self._parts) if (directory / part.file_name).exists()]
        tasks = [(self._parts[index],) for index in indices]
        for index, summary in zip(indices, self._run_file_tasks("resuming", read_summary, tasks), strict=True):
            if summary is not None:
                yield index, summary

    def _select_parts(self, rows: slice) -> list[ScorePart]:
        first_index = bisect_right(self._parts, rows.start, key=lambda part: part.rows.stop)
        return self._parts[first_index : bisect_left(self._parts, rows.stop, key=lambda part: part.rows.start)]

    def _run_file_tasks[T](self, stage: str, function: Callable[..., T], tasks: list[tuple]) -> Iterator[T]:
        """Yield each task's result. A task that fails to access a file on its worker runs again on the client."""
        outcomes: Iterator[tuple[bool, Any]] = iter([(False, None)] * len(tasks))
        if self._executor is not None and tasks:
            guarded_tasks = [(function, *task) for task in tasks]
            outcomes = self._executor.stream(stage, _try_file_task, guarded_tasks, is_checkpointed=False)
        for task, (has_succeeded, result) in zip(tasks, outcomes, strict=True):
            if not has_succeeded:
                with translate_write_errors(self.store):
                    result = function(*task)
            yield result

    def _create_lazy_array(self, variable: str) -> Array:
        array_name = f"{variable}-{self._run_id}"
        tasks = [
            Task((array_name, chunk_index), _read_region, self.store, self._run_id, variable, region)
            for chunk_index, region in enumerate(self._regions)
        ]
        graph = {task.key: task for task in tasks}
        return dask.array.Array(graph, array_name, (self._chunk_sizes,), meta=np.empty(0, _DTYPES[variable]))


def _try_file_task(function: Callable[..., Any], *arguments: Any) -> tuple[bool, Any]:
    try:
        return True, function(*arguments)
    except ACCESS_ERRORS:
        return False, None


def _write_chunk(
    parts: list[ScorePart],
    rows: slice,
    directory: SharedDirectory,
    encoders: dict[str, ChunkEncoder],
    region: tuple[slice, ...],
    threshold: float,
) -> None:
    scores, best_subspaces = read_row_scores(parts, rows)
    shape = [axis_slice.stop - axis_slice.start for axis_slice in region]
    for name, values in {"score": scores, "best_subspace": best_subspaces, "flag": scores > threshold}.items():
        directory.write_files(encoders[name].encode_region(region, values.reshape(shape)))


def _choose_chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Choose chunks that are contiguous in C order."""
    return tuple(max(1, min(size, _CHUNK_ROWS // max(1, prod(shape[axis + 1 :])))) for axis, size in enumerate(shape))


def _read_run_id(store: Path) -> str | None:
    try:
        return json.loads(read_member(store, ".zattrs")).get(_RUN_ID_ATTRIBUTE)
    except OSError, json.JSONDecodeError, UnicodeDecodeError:
        return None


def _read_region(store: Path, run_id: str, variable: str, region: tuple[slice, ...]) -> np.ndarray:
    try:
        if _read_run_id(store) == run_id:
            values = np.ravel(read_chunk(partial(read_member, store), variable, region))
            if _read_run_id(store) == run_id:  # another run may have replaced the store during the read
                return values
    except OSError, ValueError:
        if _read_run_id(store) == run_id:
            raise
    raise InputError(
        f"{store} has been replaced or removed since this result's run, or a Dask worker cannot see it. "
        "Use the newer result, run again, or choose a directory that the workers share."
    )
