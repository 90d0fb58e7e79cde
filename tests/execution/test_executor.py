"""The executor, on threads and on a cluster alike."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import subspace_lab as sl
from subspace_lab.execution.executor import Executor, split_into_batches
from subspace_lab.execution.progress_bar import create_progress_listeners
from subspace_lab.execution.run import Run
from subspace_lab.execution.tasks import raise_if_cancelled
from tests.support.clusters import TIMEOUT_SECONDS, wait_until


@pytest.fixture(
    params=[
        "threads",
        *(pytest.param(name, marks=[pytest.mark.cluster, pytest.mark.slow]) for name in ("embedded", "processes")),
    ]
)
def client(request):
    if request.param == "embedded":
        with sl.connect("embedded") as connection:
            yield connection
    else:
        yield request.param == "processes" and request.getfixturevalue("two_processes")


def test_stream_yields_results_in_task_order(client):
    def square_with_first_delayed(number):
        time.sleep(0.05 * (number == 0))
        return number**2

    with Executor(client) as executor:
        assert list(executor.stream("squaring", square_with_first_delayed, [(n,) for n in range(150)])) == [
            n**2 for n in range(150)
        ]
        assert list(executor.stream("nothing", square_with_first_delayed, [])) == []


def test_stream_does_not_evaluate_arguments_that_resemble_dask_tasks(client):
    task_like_values = [(len, "abc"), [(sum, [1, 2])], {"x": (abs, -1)}, "shared"]
    with Executor(client) as executor:
        assert (
            list(executor.stream("echo", lambda value: value, [(argument,) for argument in task_like_values]))
            == task_like_values
        )


def test_share_computes_nested_value_once(client, tmp_path):
    def log_and_accumulate(log_path, values):
        with Path(log_path).open("a") as file:
            file.write("x")
        return values.cumsum()

    with Executor(client) as executor:
        shared_sums = executor.broadcast(log_and_accumulate, tmp_path / "log", executor.broadcast(np.arange, 100))
        for stage in ("first", "second"):
            results = list(executor.stream(stage, np.take, [(shared_sums, index) for index in range(20)]))
            assert results == [index * (index + 1) // 2 for index in range(20)]
    assert (tmp_path / "log").read_text() == "x"


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_stream_resumes_large_tasks_around_checkpointed_ones(client, tmp_path):
    tasks, events = [(np.full(1_000_000 if index % 3 else 1, index),) for index in range(10)], []
    for _ in range(2):
        with Executor(client, [events.append]) as executor:
            executor.resume_from(tmp_path, {})
            assert list(executor.stream("summing", np.sum, tasks)) == [task[0].sum() for task in tasks]
        assert events[-1].done == 10
        for index in (1, 4, 5, 8):
            next(tmp_path.rglob(f"{index}.zip")).unlink()


def test_stream_transfers_large_argument_intact(client):
    values = np.random.default_rng(0).random(1_500_000)
    with Executor(client) as executor:
        assert list(executor.stream("summing", np.sum, [(values,)])) == [values.sum()]


@pytest.mark.parametrize("in_shared", [False, True])
def test_stream_propagates_task_error_unchanged(client, in_shared):
    def raise_input_error(_):
        raise sl.InputError("too few rows")

    events = []
    with pytest.raises(sl.InputError, match=r"^too few rows$"), Executor(client, [events.append]) as executor:
        list(
            executor.stream(
                "failing",
                *((len, [(executor.broadcast(raise_input_error, 1),)]) if in_shared else (raise_input_error, [(1,)])),
            )
        )
    assert events[-1].state == "failed"


def test_cancel_stops_long_running_tasks(client, tmp_path):
    def run_until_cancelled(marker_path):
        marker_path.touch()
        try:
            for _ in range(200 * TIMEOUT_SECONDS):
                raise_if_cancelled()
                time.sleep(0.01)
        finally:
            marker_path.unlink()

    executor = Executor(client)
    run = Run(
        executor,
        lambda: list(executor.stream("spinning", run_until_cancelled, [(tmp_path / f"{n}",) for n in range(500)])),
    )
    wait_until(lambda: any(tmp_path.iterdir()))
    run.cancel()
    with pytest.raises(sl.Cancelled):
        run.result(TIMEOUT_SECONDS)
    wait_until(lambda: not any(tmp_path.iterdir()))
    with Executor(client) as next_executor:
        assert list(next_executor.stream("next", abs, [(-1,)] * 4)) == [1] * 4
    assert not any(tmp_path.iterdir())
    assert run.done() and run.progress.state == "cancelled"


@pytest.mark.slow
def test_run_of_reports_progress_and_cancels_blocking_call(client):
    assert Run.of(sl.cluster, sl.planted(200, 3), client=client).result(TIMEOUT_SECONDS).columns == ("x0", "x1", "x2")

    def run_until_cancelled(progress):
        with Executor(client, [progress]) as executor:
            return list(executor.stream("sleeping", time.sleep, [(0.05,)] * 10**6))

    run = Run.of(run_until_cancelled)
    wait_until(lambda: run.progress.stage == "sleeping" and run.progress.done)
    run.cancel()
    with pytest.raises(sl.Cancelled):
        run.result(TIMEOUT_SECONDS)
    assert run.progress.state == "cancelled"


def test_stream_indexes_tasks_lazily():
    created_indices = []

    class LazyTasks:
        def __len__(self):
            return 100_000

        def __getitem__(self, index):
            created_indices.append(index)
            return (index,)

    with Executor(False) as executor:
        assert next(executor.stream("counting", abs, LazyTasks())) == 0
    assert len(created_indices) < 2000


@pytest.mark.slow
def test_submit_reports_complete_stages_and_matches_detect(client):
    events, data = [], sl.planted(300, 8)
    result = sl.submit(data, "hics", client=client, progress=events.append).result(TIMEOUT_SECONDS)
    expected_result = sl.detect(data, "hics", client=False)
    np.testing.assert_array_equal(result.scores, expected_result.scores)
    assert result.subspaces.equals(expected_result.subspaces)
    last_event_by_stage = {event.stage: event for event in events if event.total}
    assert len(last_event_by_stage) >= 2 and all(event.done == event.total for event in last_event_by_stage.values())
    assert [event.elapsed for event in events] == sorted(event.elapsed for event in events)
    assert events[-1].state == "finished" and events[-1].best[0][0] in set(expected_result.subspaces.attributes)


@pytest.mark.slow
def test_submit_isolates_concurrent_runs(client):
    tables = [sl.planted(200, 6, seed=seed) for seed in range(3)]
    runs = [sl.submit(table, "hics", client=client) for table in tables]
    for table, run in zip(tables, runs, strict=True):
        np.testing.assert_array_equal(run.result(TIMEOUT_SECONDS).scores, sl.detect(table, "hics", client=False).scores)


def test_thread_backend_limits_and_restores_blas_threads():
    def get_blas_thread_counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    initial_threads = set(threading.enumerate())
    with threadpool_limits(2, "blas"):
        initial_counts = get_blas_thread_counts()
        with Executor(False) as executor:
            assert list(executor.stream("looking", get_blas_thread_counts, [()] * 4)) == [{1}] * 4
        assert get_blas_thread_counts() == initial_counts
    assert not [thread for thread in set(threading.enumerate()) - initial_threads if "subspace-lab" in thread.name]


@pytest.mark.parametrize("item_count", [0, 1, 7, 1000, 10**5])
@pytest.mark.parametrize("seconds_per_item", [1e-9, 1e-4, 0.3])
def test_split_into_batches_covers_every_item_once(item_count, seconds_per_item):
    batch_slices = split_into_batches(item_count, seconds_per_item)
    assert [0, *(batch_slice.stop for batch_slice in batch_slices)] == [
        *(batch_slice.start for batch_slice in batch_slices),
        item_count,
    ]
    assert all(0 < (batch_slice.stop - batch_slice.start) * seconds_per_item <= 0.65 for batch_slice in batch_slices)


def test_progress_display_skips_short_runs_and_prints_each_notice_once(capsys):
    (display,) = create_progress_listeners(True)
    display(sl.Progress("reading", 1, 10, elapsed=0.2))
    assert capsys.readouterr().err == ""
    for _ in range(2):
        display(sl.Progress("reading", 1, 10, state="waiting for workers", elapsed=1.5))
    time.sleep(0.11)
    display(sl.Progress("scoring rows", 1500, 3000, elapsed=2, remaining=61))
    display(sl.Progress(state="finished", elapsed=3))
    captured_output = capsys.readouterr()
    assert captured_output.out == "" and captured_output.err.count("subspace_lab: waiting for workers") == 1
    assert "1,500/3,000" in captured_output.err and "01:01 left" in captured_output.err
    with pytest.raises(sl.InputError, match="progress"):
        create_progress_listeners("yes")


def test_stream_raises_out_of_memory_error_for_failed_allocation(client):
    with pytest.raises(sl.OutOfMemoryError, match="'allocating'") as error_info, Executor(client) as executor:
        list(executor.stream("allocating", np.empty, [(2**59,)]))
    assert "\n" not in str(error_info.value)
