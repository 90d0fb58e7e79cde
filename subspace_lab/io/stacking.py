"""Copies columns into one array."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_MIN_PARALLEL_ROW_COUNT = 100_000
_THREAD_COUNT = 4


def stack_columns(column_chunks: Sequence[Sequence[np.ndarray]], dtype: type) -> np.ndarray:
    """Return rows by columns, in Fortran order. Long columns are copied by threads, which share the page faults."""
    row_count = sum(map(len, column_chunks[0]))
    values: np.ndarray = np.empty((len(column_chunks), row_count), dtype)

    def copy_column(column_index: int) -> None:
        np.concatenate(column_chunks[column_index], out=values[column_index])

    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        map_function = pool.map if row_count >= _MIN_PARALLEL_ROW_COUNT else map
        list(map_function(copy_column, range(len(column_chunks))))
    return values.T
