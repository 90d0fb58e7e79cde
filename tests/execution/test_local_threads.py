import threading
import time

import dask.config
import numpy as np
import pytest

from subspace_lab.errors import Cancelled
from subspace_lab.execution.background import run_in_background
from subspace_lab.execution.executor import Executor
from subspace_lab.execution.local_threads import map_in_threads, take_columns, take_matrix_rows

TIMEOUT = 30


@pytest.fixture(autouse=True)
def two_threads():
    with dask.config.set(num_workers=2):
        yield


def list_thread_ids(_=None):
    return set(map_in_threads(lambda _: threading.get_ident(), range(50)))


def test_map_in_threads_runs_items_concurrently_and_keeps_their_order():
    barrier = threading.Barrier(2, timeout=TIMEOUT)

    def square_at_barrier(number):
        barrier.wait()
        return number**2

    assert map_in_threads(square_at_barrier, range(6)) == [0, 1, 4, 9, 16, 25]


@pytest.mark.parametrize("failing_index", [0, 1, 7])
def test_map_in_threads_raises_the_error_of_any_item(failing_index):
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda index: 1 / (index - failing_index), range(8))


def test_map_in_threads_is_sequential_in_a_task_and_in_itself():
    with Executor(client=False) as executor:
        assert [len(thread_ids) for thread_ids in executor.stream("test", list_thread_ids, [(), ()])] == [1, 1]
    assert [len(thread_ids) for thread_ids in map_in_threads(list_thread_ids, range(2))] == [1, 1]


def test_map_in_threads_respects_num_workers():
    with dask.config.set(num_workers=1):
        assert list_thread_ids() == {threading.get_ident()}


def test_take_functions_equal_numpy_indexing():
    rng = np.random.default_rng(0)
    matrix, indices = rng.normal(size=(700, 700)), rng.integers(700, size=650)
    np.testing.assert_array_equal(take_columns(matrix, indices), matrix[:, indices])
    np.testing.assert_array_equal(take_matrix_rows(matrix.T, indices), matrix.T[indices])


def test_run_in_background_runs_beside_the_caller():
    barrier = threading.Barrier(2, timeout=TIMEOUT)
    with run_in_background(lambda _: barrier.wait(), Executor(client=False)) as wait_for_result:
        assert {barrier.wait(), wait_for_result()} == {0, 1}


def test_run_in_background_cancels_its_function_when_the_caller_fails():
    cancelled_event = threading.Event()

    def stream_forever(executor):
        try:
            while True:
                list(executor.stream("test", abs, [(1,)]))
        except Cancelled:
            cancelled_event.set()

    with pytest.raises(KeyError), run_in_background(stream_forever, Executor(client=False)):
        raise KeyError
    assert cancelled_event.wait(TIMEOUT)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_run_in_background_stops_when_the_parent_is_cancelled(thread_count):
    parent, deadline = Executor(client=False), time.monotonic() + TIMEOUT

    def cancel_and_stream(executor):
        parent.cancel()
        while time.monotonic() < deadline:
            list(executor.stream("test", abs, [(1,)]))

    with (
        dask.config.set(num_workers=thread_count),
        pytest.raises(Cancelled),
        run_in_background(cancel_and_stream, parent) as wait_for_result,
    ):
        wait_for_result()


def test_run_in_background_does_not_delay_an_interrupt():
    release_event, finished_event = threading.Event(), threading.Event()

    def wait_for_release(_):
        release_event.wait(TIMEOUT)
        finished_event.set()

    with pytest.raises(KeyboardInterrupt), run_in_background(wait_for_release, Executor(client=False)):
        raise KeyboardInterrupt
    assert not finished_event.is_set()
    release_event.set()
