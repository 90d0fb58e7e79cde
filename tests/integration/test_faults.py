"""Workers, clients and schedulers that die, and runs that are cancelled."""

import gc
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import WorkerPlugin, get_worker

import subspace_lab as sl
from subspace_lab.execution import dask_backend
from subspace_lab.execution.executor import Executor
from subspace_lab.execution.run import Run
from tests.support.clusters import (
    LOOPBACK,
    TIMEOUT_SECONDS,
    replace_workers,
    start_local_client,
    start_process,
    wait_until,
)

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

SAMPLE_OPTIONS = {"search_rows": 400, "reference_rows": 400}
HICS = sl.HiCS(iterations=20, cutoff=10, top=6)


@pytest.fixture(scope="module")
def zarr_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "table.zarr"
    values = sl.planted(6000, 6, groups=[3]).drop(columns="outlier").to_numpy()
    xr.Dataset({"values": (("row", "variable"), values)}).chunk(row=750).to_zarr(path, zarr_format=2)
    return path


@pytest.fixture(scope="module")
def restarting_cluster():
    with (
        start_local_client(0, silence_logs=logging.CRITICAL) as client,
        replace_workers(client),
        replace_workers(client),
    ):
        yield client


def make_worker_killer_plugin(marker_directory):
    """A plugin that kills its worker during the first task of each stage."""

    class WorkerKillerPlugin(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing":
                try:
                    (marker_directory / key[0].split("-")[0]).touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    return WorkerKillerPlugin()


def test_submit_gives_same_result_if_worker_is_killed_in_each_stage(zarr_store, restarting_cluster, tmp_path, request):
    restarting_cluster.register_plugin(make_worker_killer_plugin(tmp_path), name="worker-killer")
    request.addfinalizer(lambda: restarting_cluster.unregister_worker_plugin("worker-killer"))
    stages = set()
    # With allowed_failures=0, Dask fails the task, as it does after several consecutive job time limits.
    for method, allowed_failures in [(HICS, 0), (sl.RefOut(pool=8, objects=0.02), 3), (sl.Auto(max_size=3), 3)]:
        restarting_cluster.cluster.scheduler.allowed_failures = allowed_failures
        expected_result = sl.detect(xr.open_zarr(zarr_store), method, client=False, **SAMPLE_OPTIONS)
        run = sl.submit(
            xr.open_zarr(zarr_store),
            method,
            client=restarting_cluster,
            progress=lambda progress: stages.add(progress.stage),
            **SAMPLE_OPTIONS,
        )
        result = run.result(TIMEOUT_SECONDS)
        np.testing.assert_array_equal(result.scores, expected_result.scores)
        assert result.subspaces.equals(expected_result.subspaces) and result.top(20).equals(expected_result.top(20))
    wait_until(lambda: len(restarting_cluster.nthreads()) == 2)
    killed_stages = {marker_path.name for marker_path in tmp_path.iterdir()}
    assert killed_stages >= {"shared", "reading", "refining_objects", "scoring_subspaces", "scoring_rows"}
    assert killed_stages >= {"_".join(filter(str.isalpha, stage.split())) for stage in stages - {"starting"}}


def test_share_recomputes_value_after_all_workers_die(restarting_cluster):
    with Executor(restarting_cluster) as executor:
        shared_value = executor.broadcast(np.arange, 10)
        assert list(executor.stream("before", np.sum, [(shared_value,)] * 4)) == [45] * 4
        for pid in restarting_cluster.run(os.getpid).values():
            os.kill(pid, signal.SIGKILL)
        assert list(executor.stream("after", np.sum, [(shared_value,)] * 4)) == [45] * 4


def test_stream_raises_out_of_memory_error_if_task_kills_every_worker(restarting_cluster, monkeypatch):
    monkeypatch.setattr(restarting_cluster.cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(sl.OutOfMemoryError, match="more memory"), Executor(restarting_cluster) as executor:
        list(executor.stream("scoring rows", lambda: os.kill(os.getpid(), signal.SIGKILL), [()]))


def test_stream_uses_worker_that_joins_during_stage(tmp_path):
    def get_worker_name(shared_value, marker_path):
        time.sleep(0.002 if marker_path.exists() else 1)
        if get_worker().name == 1:
            marker_path.touch()
        return get_worker().name, shared_value

    with start_local_client(1, processes=False) as client:
        executor = Executor(client)
        tasks = [(executor.broadcast(abs, -7), tmp_path / "joined")] * 200
        run = Run(executor, lambda: set(executor.stream("waiting", get_worker_name, tasks)))
        wait_until(lambda: run.progress.done)
        client.cluster.scale(2)
        assert run.result(TIMEOUT_SECONDS) == {(0, 7), (1, 7)}


def test_detect_releases_tasks_and_resumes_after_client_is_killed(zarr_store, two_processes, tmp_path):
    script = f"""
import os, signal, sys, xarray as xr, subspace_lab as sl
def die(now):
    if now.stage == "scoring rows" and now.done:
        os.kill(os.getpid(), signal.SIGKILL)
sl.detect(xr.open_zarr(sys.argv[1]), sl.{HICS}, client=sys.argv[2], checkpoint=".", out="scores.zarr", progress=die,
          **{SAMPLE_OPTIONS})
"""
    scheduler = two_processes.cluster.scheduler
    initial_tasks = set(scheduler.tasks)
    killed_process = subprocess.run(
        [sys.executable, "-c", script, zarr_store, scheduler.address], cwd=tmp_path, timeout=TIMEOUT_SECONDS
    )
    assert killed_process.returncode == -signal.SIGKILL and not (tmp_path / "scores.zarr").exists()
    wait_until(lambda: set(scheduler.tasks) <= initial_tasks)

    def detect_and_count_tasks(**options):
        initial_task_count = scheduler.n_tasks
        return sl.detect(
            xr.open_zarr(zarr_store), HICS, client=two_processes, **SAMPLE_OPTIONS, **options
        ), scheduler.n_tasks - initial_task_count

    (expected_result, full_task_count), (resumed_result, task_count) = (
        detect_and_count_tasks(),
        detect_and_count_tasks(checkpoint=tmp_path, out=tmp_path / "scores.zarr"),
    )
    assert task_count < full_task_count
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").score, expected_result.scores)
    assert resumed_result.top(20).equals(expected_result.top(20))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scores.zarr", "subspace-lab-checkpoint"]


@pytest.mark.parametrize("closed_component", ["client", "cluster"])
def test_submit_raises_cluster_error_if_client_or_cluster_closes(closed_component):
    with start_local_client(0) as client:
        run = sl.submit(sl.planted(200, 4), HICS, client=client)
        wait_until(lambda: client.cluster.scheduler.tasks)
        (client if closed_component == "client" else client.cluster).close()
        with pytest.raises(sl.ClusterError, match="checkpoint="):
            run.result(TIMEOUT_SECONDS)


def test_submit_leaks_no_tasks_or_memory_over_fifty_runs(restarting_cluster, request):
    wait_until(lambda: len(restarting_cluster.nthreads()) == 2)
    values = np.random.default_rng(0).random((4000, 200))  # 6 MB, all of which travels in each run
    method, scheduler = sl.RandomSubspaces(rounds=4), restarting_cluster.cluster.scheduler

    def run_and_measure(run_count):
        for run_index in range(run_count):

            def cancel_odd_runs(progress, run_index=run_index):
                if (
                    run_index % 2
                    and progress.state == "running"
                    and progress.total
                    and (progress.done or run_index % 4 == 1)
                    and scheduler.tasks
                ):
                    raise sl.Cancelled

            run = sl.submit(
                values, method, seed=run_index, reference_rows=200, client=restarting_cluster, progress=cancel_odd_runs
            )
            wait_until(run.done)
            assert run.progress.state == ("cancelled" if run_index % 2 else "finished")
        wait_until(
            lambda: (
                not scheduler.tasks
                and not any(restarting_cluster.run(lambda dask_worker: len(dask_worker.data)).values())
            )
        )
        gc.collect()
        restarting_cluster.run(gc.collect)
        resident_bytes = [
            psutil.Process(pid).memory_info().rss for pid in sorted(restarting_cluster.run(os.getpid).values())
        ]
        return np.array([tracemalloc.get_traced_memory()[0], *resident_bytes]), threading.active_count()

    # Of this process, which has the client and the scheduler, live bytes are counted. Its resident size can rise by
    # 100 MB with none more in use: malloc keeps freed memory for each thread that earlier tests have started.
    tracemalloc.start()
    request.addfinalizer(tracemalloc.stop)
    memory_before, threads_before = run_and_measure(10)
    memory_after, threads_after = run_and_measure(50)
    np.testing.assert_array_less(
        memory_after - memory_before, [10e6, 40e6, 40e6]
    )  # a copy from each run would be 300 MB
    assert threads_after <= threads_before + 2 and not restarting_cluster.futures


def test_detect_raises_cluster_error_if_scheduler_is_killed_and_resumes_after_restart(
    zarr_store, two_processes, tmp_path
):
    scheduler_file = tmp_path / "scheduler.json"
    common_arguments = [*LOOPBACK, "--scheduler-file", scheduler_file]
    options = {"data": xr.open_zarr(zarr_store), "method": HICS, **SAMPLE_OPTIONS}
    with (
        start_process("-m", "dask", "scheduler", "--port", 0, *common_arguments) as scheduler_process,
        start_process("-m", "dask", "worker", "--no-nanny", "--nthreads", 1, *common_arguments),
    ):
        wait_until(lambda: scheduler_file.exists() and scheduler_file.stat().st_size)

        def kill_scheduler(progress):
            if progress.stage == "scoring subspaces":
                scheduler_process.kill()

        with pytest.raises(sl.ClusterError, match="checkpoint=") as error_info:
            sl.detect(**options, client=scheduler_file, checkpoint=tmp_path, progress=kill_scheduler)
    assert "\n" not in str(error_info.value)
    resumed_result = sl.detect(**options, client=two_processes, checkpoint=tmp_path)
    np.testing.assert_array_equal(resumed_result.scores, sl.detect(**options, client=False).scores)


def test_detect_raises_out_of_memory_error_if_workers_stay_paused(monkeypatch):
    monkeypatch.setattr(dask_backend, "_PAUSE_TIMEOUT", 1)
    table = sl.planted(200, 4)
    # An in-process worker counts this whole process, which exceeds 50 MB.
    with start_local_client(1, processes=False, memory_limit="50MB", silence_logs=logging.CRITICAL) as client:
        wait_until(lambda: not client.cluster.scheduler.running)
        with pytest.raises(sl.OutOfMemoryError, match="more memory"):
            sl.detect(table, HICS, client=client)
        client.cluster.workers[0].memory_manager.memory_limit = 10**12
        wait_until(lambda: client.cluster.scheduler.running)
        np.testing.assert_array_equal(
            sl.detect(table, HICS, client=client).scores, sl.detect(table, HICS, client=False).scores
        )


def test_detect_succeeds_with_smaller_chunks_after_worker_runs_out_of_memory(two_processes):
    def load_chunk(chunk):
        if len(chunk) > 500:
            raise MemoryError
        return chunk

    def detect_in_chunks(chunk_row_count):
        lazy_values = da.from_array(values, (chunk_row_count, -1)).map_blocks(load_chunk, dtype=float)
        return sl.detect(lazy_values, HICS, client=two_processes, **SAMPLE_OPTIONS)

    values = np.random.default_rng(0).random((2000, 4))
    with pytest.raises(sl.OutOfMemoryError, match="smaller chunks"):
        detect_in_chunks(2000)
    expected_result = sl.detect(values, HICS, client=False, **SAMPLE_OPTIONS)
    np.testing.assert_array_equal(detect_in_chunks(500).scores, expected_result.scores)
