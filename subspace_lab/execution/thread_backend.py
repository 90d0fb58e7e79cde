"""Runs tasks on threads, which opens no port and copies no argument."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from typing import Any
from weakref import WeakKeyDictionary

import dask.config
from dask.system import CPU_COUNT

from .blas import limit_blas_threads
from .compile_monitor import compile_monitor
from .progress import State
from .tasks import Call, cancellation_check

# Whether the current task may use all cores, as the other tasks wait for its value.
has_idle_cores = ContextVar("has_idle_cores", default=False)


def get_thread_count() -> int:
    """Return Dask's `num_workers` setting, or else the number of cores."""
    return dask.config.get("num_workers", None) or CPU_COUNT


class ThreadBackend:
    """A `Backend` on a thread pool."""

    def __init__(self) -> None:
        thread_count = get_thread_count()
        self._window_size = 4 * thread_count + 4
        self._thread_pool = ThreadPoolExecutor(thread_count, thread_name_prefix="subspace-lab")
        self._shared_values: WeakKeyDictionary[Call, Any] = WeakKeyDictionary()
        self._shared_locks: WeakKeyDictionary[Call, threading.Lock] = WeakKeyDictionary()
        self._closed_event = threading.Event()
        self._exit_stack = ExitStack()
        self._exit_stack.enter_context(limit_blas_threads())  # held throughout, so that tasks need not toggle it

    def poll_state(self) -> State:
        return "compiling" if compile_monitor.is_compiling else "running"

    def get_window_size(self, stage: str) -> int:
        return self._window_size

    def submit_calls(self, stage: str, calls: Sequence[Call]) -> list[Future]:
        return [self._thread_pool.submit(copy_context().run, self._run_call, call) for call in calls]

    def cancel_futures(self, futures: Sequence[Future]) -> None:
        for future in futures:
            future.cancel()

    def close(self, wait: bool) -> None:
        self._closed_event.set()
        self._thread_pool.shutdown(wait, cancel_futures=True)
        self._shared_values.clear()
        self._exit_stack.close()

    def _run_call(self, call: Call) -> Any:
        cancellation_check.set(self._closed_event.is_set)
        arguments = [
            self._get_shared_value(argument) if isinstance(argument, Call) else argument for argument in call.arguments
        ]
        with limit_blas_threads():
            return call.function(*arguments)

    def _get_shared_value(self, call: Call) -> Any:
        with self._shared_locks.setdefault(call, threading.Lock()):
            if call not in self._shared_values:
                with has_idle_cores.set(True):
                    self._shared_values[call] = self._run_call(call)
            return self._shared_values[call]
