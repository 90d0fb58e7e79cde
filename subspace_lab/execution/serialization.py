"""Serializes tasks' results, and runs serialized tasks. Both are opaque bytes to Dask.

The scheduler therefore does not need subspace_lab, and a worker that lacks it can report so. If Dask unpickled
our functions, such a worker would drop its connection.
"""

import io
import pickle
import threading
import traceback
import uuid
import weakref
from array import array
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
from distributed import Reschedule, get_worker

from .._workarounds.dask_cluster import create_cancellation_check
from .._workarounds.zarr_missing_store import get_store_reducers
from ..errors import Cancelled, ClusterError
from .blas import limit_blas_threads
from .compile_monitor import compile_monitor
from .tasks import MissingWorkerFileError, cancellation_check

COMPILING_METRIC = "subspace_lab_compiling"  # sent with each worker's heartbeat

# Shared values by the id of their serialized form, for as long as the worker holds that.
_shared_value_cache: dict[int, Any] = {}
_shared_value_lock = threading.Lock()

_MIN_REFERENCED_BYTES = 2**16
_referenced_arrays_by_key: weakref.WeakValueDictionary[str, np.ndarray] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class DependencyRef:
    """A placeholder for a task's dependency: a serialized shared value, or a chunk that the user persisted."""

    index: int
    is_serialized: bool


def serialize_task(function: Any, arguments: list[Any], referenced_arrays: list[np.ndarray] | None = None) -> bytes:
    """If the workers are in this process, pass `referenced_arrays`: large arrays are appended to it, not copied.

    The caller keeps that list until the task has run.
    """
    buffer = io.BytesIO()
    _TaskPickler(buffer, referenced_arrays).dump((function, arguments))
    return buffer.getvalue()


class _TaskPickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, referenced_arrays: list[np.ndarray] | None) -> None:
        self.dispatch_table = ChainMap(get_store_reducers(), cloudpickle.Pickler.dispatch_table)
        self._referenced_arrays = referenced_arrays
        super().__init__(file)

    def reducer_override(self, value: Any) -> Any:
        if self._referenced_arrays is None or type(value) is not np.ndarray or value.nbytes < _MIN_REFERENCED_BYTES:
            return super().reducer_override(value)
        key = uuid.uuid4().hex
        _referenced_arrays_by_key[key] = value
        self._referenced_arrays.append(value)
        return _get_referenced_array, (key,)


def _get_referenced_array(key: str) -> np.ndarray:
    return _referenced_arrays_by_key[key]


def run_serialized_task(payload: bytes, dependencies: Sequence[Any]) -> array:
    """Run one task on a worker. An error is returned, because Dask would log a raised one with its arguments."""
    worker = get_worker()
    worker.metrics.setdefault(COMPILING_METRIC, lambda _: compile_monitor.is_compiling)
    cancellation_check.set(create_cancellation_check(worker))
    try:
        function, arguments = pickle.loads(payload)
        resolved_arguments = [_resolve_argument(argument, dependencies) for argument in arguments]
        with limit_blas_threads():
            result = function(*resolved_arguments)
        return array("B", cloudpickle.dumps((result, None, "")))
    except Cancelled:
        raise Reschedule from None  # the scheduler may have requested the task again in the meantime
    except FileNotFoundError as error:
        missing_file_error = MissingWorkerFileError(
            f"The Dask worker {worker.address} cannot find a file ({error}). "
            "Every worker must see the data at the same path; otherwise pass client=False."
        )
        return array("B", cloudpickle.dumps((None, missing_file_error, traceback.format_exc())))
    except Exception as error:
        return array("B", cloudpickle.dumps((None, error, traceback.format_exc())))


def deserialize_result(serialized_result: array | str) -> Any:
    """Return the task's result, or raise its error. A string is the message of an incompatible worker."""
    if isinstance(serialized_result, str):
        raise ClusterError(serialized_result)
    result, error, traceback_text = pickle.loads(serialized_result)
    if error is not None:
        raise error from RuntimeError(f"on the worker:\n{traceback_text}")
    return result


def _resolve_argument(argument: Any, dependencies: Sequence[Any]) -> Any:
    if not isinstance(argument, DependencyRef):
        return argument
    dependency = dependencies[argument.index]
    if not argument.is_serialized:
        return dependency
    with _shared_value_lock:
        if id(dependency) not in _shared_value_cache:
            _shared_value_cache[id(dependency)] = deserialize_result(dependency)
            weakref.finalize(dependency, _shared_value_cache.pop, id(dependency))
        return _shared_value_cache[id(dependency)]
