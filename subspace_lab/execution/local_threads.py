"""Threads for steps that are too short to send to a cluster, and too long to leave to one core."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from .blas import limit_blas_threads
from .slices import split_evenly
from .tasks import cancellation_check
from .thread_backend import get_thread_count, has_idle_cores

_BLOCK_CELL_COUNT = 150_000  # about a millisecond's work, on arrays that fit the processor's cache


def map_in_threads[T, U](function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Return `function(item)` for each item. Inside a task, which has one core, the calls are sequential."""
    thread_count = min(len(items), _count_available_threads()) if len(items) > 1 else 1
    if thread_count == 1:
        return [function(item) for item in items]
    results: dict[int, U] = {}
    pending_indices = iter(range(len(items)))

    def process_items() -> None:
        cancellation_check.set(cancellation_check.get())  # marks this context as a task's
        has_idle_cores.set(False)
        try:
            for index in pending_indices:
                results[index] = function(items[index])
        finally:
            deque(pending_indices, maxlen=0)  # after an error or an interrupt, the other threads stop too

    with limit_blas_threads(), ThreadPoolExecutor(thread_count - 1, thread_name_prefix="subspace-lab") as thread_pool:
        futures = [thread_pool.submit(copy_context().run, process_items) for _ in range(thread_count - 1)]
        copy_context().run(process_items)
    for future in futures:
        future.result()
    return [results[index] for index in range(len(items))]


def split_by_cells(item_count: int, cells_per_item: int) -> list[slice]:
    """Split rows or columns into at least one block for `map_in_threads`."""
    block_count = min(math.ceil(item_count * cells_per_item / _BLOCK_CELL_COUNT), item_count)
    return split_evenly(item_count, max(block_count, 1))


def take_columns(matrix: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `matrix[:, indices]` in C order."""
    taken = np.empty((len(matrix), len(indices)), matrix.dtype)

    def fill_block(rows: slice) -> None:
        matrix[rows].take(indices, axis=1, out=taken[rows], mode="clip")  # the default mode would buffer `out`

    map_in_threads(fill_block, split_by_cells(*taken.shape))
    return taken


def take_matrix_rows(matrix: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `matrix[indices]`. Most of the time goes to touching new memory, which threads share."""
    taken = np.empty((len(indices), matrix.shape[1]), matrix.dtype)

    def fill_block(rows: slice) -> None:
        taken[rows] = matrix[indices[rows]]

    map_in_threads(fill_block, split_by_cells(*taken.shape))
    return taken


def _count_available_threads() -> int:
    is_in_task = cancellation_check.get(None) is not None
    return get_thread_count() if has_idle_cores.get() or not is_in_task else 1
