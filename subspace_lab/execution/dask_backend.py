"""Runs tasks on a `distributed` cluster."""

import asyncio
import operator
import re
import time
import uuid
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import dask.config
import distributed
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, TaskRef
from dask.utils import parse_bytes

from .._workarounds.dask_cluster import create_queued_task, has_any_task
from .._workarounds.dask_logs import TASK_NAME_SUFFIX, purge_message_logs
from ..errors import OutOfMemoryError
from .cluster import connect, raise_if_disconnected, schedule_coroutine, translate_connection_errors
from .embedded import embedded_cluster
from .progress import State
from .serialization import DependencyRef, deserialize_result, serialize_task
from .slices import split_by_size
from .tasks import Call, fetch_persisted_chunk
from .versions import create_entry_point_node, validate_worker_python

_MAX_BYTES_IN_FLIGHT = 128 * 2**20
_DEFAULT_RESULT_BYTES = 2**20  # assumed until a stage's first result arrives
_MAX_WINDOW_SIZE = 8192  # an adaptive cluster scales with the number of submitted tasks
_MAX_ATTEMPTS = 3  # per task; within each attempt, Dask itself tolerates three worker deaths
_POLL_INTERVAL = 0.005  # seconds between checks of tasks that are being cancelled
_PAUSE_TIMEOUT = 60  # seconds for which all workers may be paused, for example while they spill to disk
_MEMORY_REMEDY = "Give the workers more memory, or store the data in smaller chunks."


class _SerializedCall(NamedTuple):
    payload: bytes
    dependencies: list[distributed.Future]
    referenced_arrays: list[np.ndarray] | None  # see `serialize_task`


class DaskBackend:
    """A `Backend` that submits tasks to a cluster and gathers their results."""

    def __init__(self, target: Any) -> None:
        self._connection = connect(target)
        self._client = self._connection.client
        try:
            with translate_connection_errors(self._client):
                self._client.sync(validate_worker_python, self._client)
        except BaseException:
            self._connection.close()
            raise
        self._remote_futures: dict[Future, distributed.Future] = {}
        self._shared_futures: WeakKeyDictionary[Call, distributed.Future] = WeakKeyDictionary()
        self._shared_arrays: WeakKeyDictionary[Call, list[np.ndarray] | None] = WeakKeyDictionary()
        self._recent_keys: deque[Any] = deque(maxlen=256)
        # Dask warns about any larger message, although here each byte is needed and is sent once.
        warning_bytes = parse_bytes(dask.config.get("distributed.admin.large-graph-warning-threshold"))
        self._max_message_bytes = max(warning_bytes // 2, 2**16)
        self._stage, self._max_task_bytes, self._max_result_bytes = "", 0, 0
        self._logged_bytes = 0
        self._pause_start_time: float | None = None

    def poll_state(self) -> State:
        raise_if_disconnected(self._client)
        self._raise_if_paused_too_long()
        if not self._connection.workers:
            return "waiting for workers"
        return "compiling" if self._connection.compiling else "running"

    def get_window_size(self, stage: str) -> int:
        thread_count = self._connection.threads
        min_size = 3 * thread_count + 2
        if stage != self._stage:
            return min_size
        if self._max_task_bytes > self._max_message_bytes:
            min_size = thread_count + 2
        bytes_per_task = self._max_task_bytes + (self._max_result_bytes or _DEFAULT_RESULT_BYTES)
        return max(min_size, min(_MAX_BYTES_IN_FLIGHT // bytes_per_task, _MAX_WINDOW_SIZE))

    def submit_calls(self, stage: str, calls: Sequence[Call]) -> list[Future]:
        if stage != self._stage:
            self._stage, self._max_task_bytes, self._max_result_bytes = stage, 0, 0
        with translate_connection_errors(self._client):
            serialized_calls = []
            for call in calls:
                serialized_calls.append(self._serialize_call(call))
                if len(serialized_calls[-1].payload) > self._max_message_bytes:
                    break  # sending it is slow, and the run must check for cancellation
            self._record_payload_sizes([len(serialized_call.payload) for serialized_call in serialized_calls])
            remote_futures = self._submit_serialized_calls(stage, serialized_calls)
        local_futures = []
        for remote_future, serialized_call in zip(remote_futures, serialized_calls, strict=True):
            gathering = self._gather_result(remote_future, serialized_call.referenced_arrays)
            local_future = schedule_coroutine(self._client, gathering)
            self._remote_futures[local_future] = remote_future
            local_future.add_done_callback(self._remote_futures.pop)
            local_futures.append(local_future)
        return local_futures

    def cancel_futures(self, futures: Sequence[Future]) -> None:
        if futures and self._client.status == "running":
            schedule_coroutine(self._client, self._cancel_remote_futures(futures))

    def close(self, wait: bool) -> None:
        self.cancel_futures(list(self._remote_futures.copy()))
        for remote_future in list(self._shared_futures.values()):
            self._recent_keys.append(remote_future.key)
            remote_future.release()  # cancelling it would cancel every task that used it
        self._shared_futures.clear()
        self._shared_arrays.clear()
        if self._client.status == "running":
            # This includes a timeout: an unresponsive or lost scheduler must not block or fail the run's end.
            with suppress(OSError), translate_connection_errors(self._client):
                self._client.sync(self._wait_until_released, callback_timeout=1)
        self._connection.close()

    def _raise_if_paused_too_long(self) -> None:
        """Dask never resumes a paused worker whose memory use does not decrease, so the run would hang."""
        if not self._connection.paused:
            self._pause_start_time = None
        elif self._pause_start_time is None:
            self._pause_start_time = time.monotonic()
        elif time.monotonic() - self._pause_start_time > _PAUSE_TIMEOUT:
            raise OutOfMemoryError(
                f"The Dask workers have been paused near their memory_limit for {_PAUSE_TIMEOUT} s. "
                "Give the workers more memory."
            )

    def _record_payload_sizes(self, payload_sizes: list[int]) -> None:
        self._max_task_bytes = max([self._max_task_bytes, 1, *payload_sizes])
        self._logged_bytes += sum(payload_sizes)
        if self._logged_bytes > _MAX_BYTES_IN_FLIGHT // 2:
            self._logged_bytes = 0
            schedule_coroutine(self._client, purge_message_logs(self._client))

    def _serialize_call(self, call: Call) -> _SerializedCall:
        dependencies: list[distributed.Future] = []

        def replace_shared_call(shared_call: Call) -> Any:
            is_persisted = shared_call.function is fetch_persisted_chunk
            if not is_persisted:
                dependencies.append(self._submit_shared_call(shared_call))
            elif shared_call.arguments[0].client.scheduler.address == self._client.scheduler.address:
                dependencies.append(shared_call.arguments[0])
            else:
                return fetch_persisted_chunk(*shared_call.arguments)
            return DependencyRef(len(dependencies) - 1, is_serialized=not is_persisted)

        arguments = [
            replace_shared_call(argument) if isinstance(argument, Call) else argument for argument in call.arguments
        ]
        referenced_arrays: list[np.ndarray] | None = [] if embedded_cluster.owns(self._client) else None
        return _SerializedCall(
            serialize_task(call.function, arguments, referenced_arrays), dependencies, referenced_arrays
        )

    def _submit_shared_call(self, call: Call) -> distributed.Future:
        """Submit `call` once. A task, unlike scattered data, is recomputed when its worker dies."""
        if call not in self._shared_futures:
            serialized_call = self._serialize_call(call)
            self._shared_arrays[call] = serialized_call.referenced_arrays
            self._shared_futures[call] = self._submit_serialized_calls("shared", [serialized_call])[0]
        return self._shared_futures[call]

    def _submit_serialized_calls(self, stage: str, calls: list[_SerializedCall]) -> list[distributed.Future]:
        task_name = _create_task_name(stage)
        remote_futures: list[distributed.Future] = []
        graph: dict[Any, Any] = {}
        graph_bytes = 0
        retained_futures = []  # the parts of large payloads must exist until their task has been submitted
        for task_index, (payload, dependencies, _) in enumerate(calls):
            payload_parts: list[Any] = [payload]
            if len(payload) > self._max_message_bytes:
                part_futures = self._submit_payload_parts(payload)
                retained_futures += part_futures
                payload_parts = [TaskRef(future.key) for future in part_futures]
            else:
                graph_bytes += len(payload)
                if graph_bytes > self._max_message_bytes:
                    remote_futures += self._submit_graph(graph)
                    graph, graph_bytes = {}, len(payload)
            task_key = (task_name, task_index)
            dependency_refs = [TaskRef(future.key) for future in dependencies]
            graph[task_key] = create_queued_task(
                task_key, operator.call, create_entry_point_node(), List(*payload_parts), *dependency_refs
            )
        return remote_futures + self._submit_graph(graph)

    def _submit_payload_parts(self, payload: bytes) -> list[distributed.Future]:
        task_name = _create_task_name("payload")
        part_futures = []
        for byte_slice in split_by_size(len(payload), self._max_message_bytes):
            part_key = (task_name, byte_slice.start)
            part_node = DataNode(part_key, payload[byte_slice])
            part_futures += self._submit_graph({part_key: part_node})
        return part_futures

    def _submit_graph(self, graph: dict[Any, Any]) -> list[distributed.Future]:
        raise_if_disconnected(self._client)
        if not graph:
            return []
        self._recent_keys.extend(graph)
        # A plain dictionary would be hashed with its payloads, which takes longer than sending it.
        layered_graph = HighLevelGraph({"tasks": graph}, {"tasks": set()})
        return self._client.get(layered_graph, list(graph), sync=False, fifo_timeout=0)

    async def _gather_result(
        self, remote_future: distributed.Future, referenced_arrays: list[np.ndarray] | None
    ) -> Any:
        """Keeps the task's `referenced_arrays` alive while it may run."""
        try:
            with translate_connection_errors(self._client):
                serialized_result = await self._gather_with_retries(remote_future)
            self._max_result_bytes = max(self._max_result_bytes, len(serialized_result))
            return deserialize_result(serialized_result)
        except OutOfMemoryError:
            raise
        except MemoryError as error:
            raise OutOfMemoryError(
                f"A Dask worker ran out of memory in the stage {self._stage!r}. {_MEMORY_REMEDY}"
            ) from error
        finally:
            remote_future.release()

    async def _gather_with_retries(self, remote_future: distributed.Future) -> Any:
        for _ in range(_MAX_ATTEMPTS):
            try:
                return await self._client.gather(remote_future, asynchronous=True)
            except distributed.KilledWorker:
                # Dask attributes a worker's death to its tasks, even if a job's time limit caused it.
                await self._client.retry([remote_future], asynchronous=True)
        # Dask does not report why a worker died. The nanny, Slurm and the kernel all kill one that exceeds its memory.
        raise OutOfMemoryError(
            f"Every Dask worker that ran one task of the stage {self._stage!r} died, most likely out of memory. "
            f"{_MEMORY_REMEDY}"
        )

    async def _cancel_remote_futures(self, local_futures: Sequence[Future]) -> None:
        """Cancel the tasks, but wait for results in transit, whose loss the scheduler would log as an error."""
        while self._client.status == "running":
            remote_futures = list(filter(None, map(self._remote_futures.get, local_futures)))
            if not remote_futures:
                return
            if unfinished_futures := [future for future in remote_futures if not future.done()]:
                self._recent_keys.extend(future.key for future in unfinished_futures)
                await self._client.cancel(unfinished_futures, asynchronous=True)
            await asyncio.sleep(_POLL_INTERVAL)

    async def _wait_until_released(self) -> None:
        """Wait until the scheduler has processed all our messages and released all our tasks."""
        while self._remote_futures or await has_any_task(self._client, self._recent_keys):
            await asyncio.sleep(_POLL_INTERVAL)
        await purge_message_logs(self._client)


def _create_task_name(stage: str) -> str:
    """Create a unique name that Dask's dashboard shows as `stage`. Removing digits limits the distinct prefixes."""
    name_prefix = "_".join(re.findall("[A-Za-z]+", stage)) or "task"
    return f"{name_prefix}-{uuid.uuid4().hex}-{TASK_NAME_SUFFIX}"
