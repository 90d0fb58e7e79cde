"""Runs batches of pure tasks."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self, cast

from .._workarounds.dask_query_planning import raise_if_caused_by_query_planning
from ..errors import Cancelled, translate_resource_errors
from .active_client import get_active_client
from .checkpoint import Checkpoint, StageCheckpoint
from .chunks import ChunkReader
from .compile_monitor import compile_monitor
from .progress import Progress, StageMeter, State
from .slices import split_evenly
from .tasks import Backend
from .thread_backend import ThreadBackend
lazy from .dask_backend import DaskBackend

POLL_INTERVAL = 0.1  # seconds between checks of the backend's state and of cancellation
_MAX_SUBMIT_COUNT = 128  # tasks submitted at a time
_EXIT_TIMEOUT = 3  # seconds for which process exit waits for a run to release its cluster
_TARGET_TASK_SECONDS = 0.25
_MIN_TASK_SECONDS = 0.002
_MIN_TASK_COUNT = 8  # unless the tasks would be shorter than _MIN_TASK_SECONDS


class Executor:
    """Runs the tasks of one run. Use it as a context manager; exiting it releases the run's resources.

    `client` is a `distributed` client or cluster, a scheduler's address or a scheduler file. None selects the active
    client, or else threads; False always selects threads. `listeners` are called on the thread that drives the run.
    """

    def __init__(self, client: Any = None, listeners: Iterable[Callable[[Progress], None]] = ()) -> None:
        self.progress = Progress()
        self._client = get_active_client() if client is None else client
        self._listeners = tuple(listeners)
        self._start_time = time.monotonic()
        self._cancel_event = threading.Event()
        self._is_closed = False
        self._backend_closed_event = threading.Event()
        self._checkpoint: Checkpoint | None = None
        self._chunk_reader = ChunkReader()

    def __enter__(self) -> Self:
        compile_monitor.callbacks_by_thread[threading.get_ident()] = lambda: self._publish_progress(state="compiling")
        return self

    def __exit__(self, error_type: object, error: BaseException | None, error_traceback: object) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        compile_monitor.callbacks_by_thread.pop(threading.get_ident(), None)
        if "_backend" in vars(self):
            try:
                self._backend.close(wait=error is None)
            finally:
                atexit.unregister(self._cancel_at_exit)
                self._backend_closed_event.set()
        self._chunk_reader = ChunkReader()  # a finished Run retains its executor, and must not retain the table
        final_state: State = "finished"
        if error is not None:
            final_state = "cancelled" if isinstance(error, Cancelled | KeyboardInterrupt) else "failed"
        self._publish_progress(state=final_state, remaining=None)
        raise_if_caused_by_query_planning(error)

    def broadcast[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Return an opaque placeholder for `function(*arguments)`, to pass as a direct argument of many tasks.

        The value is computed once, where it is needed, and again if its worker dies.
        """
        return cast(T, self._chunk_reader.create_call(function, arguments))

    def stream[T](
        self,
        stage: str,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        sizes: Sequence[int] | None = None,
        *,
        is_checkpointed: bool = True,
    ) -> Iterator[T]:
        """Yield `function(*task)` for each task, in order. `sizes` are the tasks' weights for progress.

        An argument that is a Dask array or `LazyRows` is read by the worker, and arrives as a NumPy array.
        `tasks` is indexed only as tasks are submitted, so it may create them on demand.
        Tasks that write files must not be `is_checkpointed`, since a resumed run would skip them.
        """
        self.raise_if_cancelled()
        task_sizes = [1] * len(tasks) if sizes is None else sizes
        stage_checkpoint = None
        if self._checkpoint and is_checkpointed:
            stage_checkpoint = self._checkpoint.open_next_stage(stage, task_sizes)
        return self._iterate_results(stage, function, tasks, task_sizes, stage_checkpoint)

    def reserve_stage_directory(self, stage: str, sizes: Sequence[int]) -> Path | None:
        """Return the checkpoint's directory for a stage whose tasks store their own results, or None without one."""
        return self._checkpoint.open_next_stage(stage, sizes).directory if self._checkpoint else None

    def announce(self, best: Iterable[tuple[tuple[Hashable, ...], float]]) -> None:
        """Publish the best subspaces so far."""
        self._publish_progress(best=tuple(best))

    def resume_from(self, checkpoint: str | os.PathLike, fingerprint: dict[str, str]) -> None:
        """Store later stages' results in the directory `checkpoint`, and skip the tasks that are already there."""
        self._checkpoint = Checkpoint(checkpoint, fingerprint)

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint is not None

    def cancel(self) -> None:
        """Make the current and all later `stream` calls raise `Cancelled`. Any thread may call this."""
        self._cancel_event.set()

    def raise_if_cancelled(self) -> None:
        """Raise `Cancelled` if `cancel` has been called."""
        if self._cancel_event.is_set():
            raise Cancelled("The run was cancelled.")

    def forward_progress(self, nested_progress: Progress) -> None:
        """As the listener of a nested run, adopt its progress, and stop it once this run is cancelled."""
        if nested_progress.state in ("running", "waiting for workers"):  # never raise inside numba's compiler
            self.raise_if_cancelled()
        if nested_progress.state in ("running", "waiting for workers", "compiling"):
            self.progress = replace(nested_progress, elapsed=time.monotonic() - self._start_time)

    @cached_property
    def _backend(self) -> Backend:
        if self._client is None or self._client is False:
            return ThreadBackend()
        dask_backend = DaskBackend(self._client)
        atexit.register(self._cancel_at_exit)  # registered after Dask's handlers, and so called before them
        return dask_backend

    def _cancel_at_exit(self) -> None:
        """Dask logs errors if it closes a cluster during a run."""
        self.cancel()
        self._backend_closed_event.wait(_EXIT_TIMEOUT)

    def _iterate_results[T](
        self,
        stage: str,
        function: Callable[..., T],
        tasks: Sequence[tuple[Any, ...]],
        task_sizes: Sequence[int],
        stage_checkpoint: StageCheckpoint | None,
    ) -> Iterator[T]:
        backend = self._backend
        stage_meter = StageMeter(stage, int(sum(task_sizes)))
        indices_by_future: dict[Future, int] = {}
        finished_futures: SimpleQueue[Future] = SimpleQueue()
        results_by_index: dict[int, T] = {}
        submitted_count = 0

        def submit_tasks(task_indices: range) -> int:
            """Restore or submit a prefix of the tasks, and return the index of the first one after it."""
            for task_index in task_indices:
                if stage_checkpoint is not None and task_index not in results_by_index:
                    with suppress(KeyError):
                        results_by_index[task_index] = stage_checkpoint.load_result(task_index)
                        stage_meter.record_restored(task_sizes[task_index])
            pending_indices = [task_index for task_index in task_indices if task_index not in results_by_index]
            calls = [self._chunk_reader.create_call(function, tasks[task_index]) for task_index in pending_indices]
            futures = backend.submit_calls(stage, calls)
            for task_index, future in zip(pending_indices, futures, strict=False):
                indices_by_future[future] = task_index
                future.add_done_callback(finished_futures.put)
            return pending_indices[len(futures)] if len(futures) < len(pending_indices) else task_indices.stop

        def collect_result(future: Future) -> None:
            task_index = indices_by_future.pop(future)
            with translate_resource_errors(f"running the stage {stage!r}"):
                results_by_index[task_index] = future.result()
            stage_meter.record_computed(task_sizes[task_index])
            if stage_checkpoint is not None:
                stage_checkpoint.save_result(task_index, results_by_index[task_index])

        try:
            self._publish_progress(state=backend.poll_state(), **stage_meter.get_progress_fields())
            for next_index in range(len(tasks)):
                while True:
                    self.raise_if_cancelled()
                    window_size = backend.get_window_size(stage)
                    stop_index = min(next_index + window_size, submitted_count + _MAX_SUBMIT_COUNT, len(tasks))
                    # A cluster accepts a batch of tasks much faster than single tasks.
                    min_submit_count = max(1, min(window_size // 4, _MAX_SUBMIT_COUNT, len(tasks) - submitted_count))
                    can_submit = stop_index - submitted_count >= min_submit_count
                    if can_submit:
                        submitted_count = submit_tasks(range(submitted_count, stop_index))
                    must_wait = not can_submit and next_index not in results_by_index
                    with suppress(Empty):
                        collect_result(finished_futures.get(block=must_wait, timeout=POLL_INTERVAL))
                    while not finished_futures.empty():
                        collect_result(finished_futures.get())
                    self._publish_progress(state=backend.poll_state(), **stage_meter.get_progress_fields())
                    if next_index in results_by_index:
                        break
                yield results_by_index.pop(next_index)
        finally:
            if not self._is_closed:
                backend.cancel_futures(list(indices_by_future))

    def _publish_progress(self, **changed_fields: Any) -> None:
        self.progress = replace(self.progress, elapsed=time.monotonic() - self._start_time, **changed_fields)
        for listener in self._listeners:
            listener(self.progress)


def split_into_batches(item_count: int, seconds_per_item: float) -> list[slice]:
    """Split `item_count` items into tasks. The slices depend only on the job, never on the number of workers."""
    total_seconds = item_count * seconds_per_item
    min_task_count = min(_MIN_TASK_COUNT, round(total_seconds / _MIN_TASK_SECONDS))
    task_count = min(item_count, max(round(total_seconds / _TARGET_TASK_SECONDS), min_task_count, 1))
    return split_evenly(item_count, task_count)
