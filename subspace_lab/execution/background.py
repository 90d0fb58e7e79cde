"""Runs one part of a run beside another, so that the sequential steps of each leave no core idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from .executor import POLL_INTERVAL, Executor
from .thread_backend import get_thread_count


@contextmanager
def run_in_background[T](function: Callable[[Executor], T], parent: Executor) -> Iterator[Callable[[], T]]:
    """Start `function` with an executor of its own, on the client's threads. Yields a function that awaits its result.

    Its stages are neither shown nor checkpointed. Cancelling `parent` ends the wait, and leaving the context cancels
    `function`. With only one thread, the yielded function calls `function(parent)` instead.
    """
    if get_thread_count() == 1:
        yield partial(function, parent)
        return
    executor, thread_pool = Executor(client=False), ThreadPoolExecutor(1, thread_name_prefix="subspace-lab")

    def run_function() -> T:
        with executor:
            return function(executor)

    def wait_for_result() -> T:
        while not wait([future], POLL_INTERVAL).done:
            parent.raise_if_cancelled()
        return future.result()

    future = thread_pool.submit(copy_context().run, run_function)
    try:
        yield wait_for_result
    finally:
        executor.cancel()
        thread_pool.shutdown(wait=future.done())  # an interrupt must not wait for a step that may be compiling
