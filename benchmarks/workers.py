"""Two worker processes against one, what a stage and a task cost by themselves, and how soon Cancel works.

python benchmarks/workers.py [hics] [refout] [overhead] [cancel]
"""

import sys
import time
from contextlib import contextmanager

import numpy as np
from common import measure_best_time, print_records
from distributed import Client, LocalCluster

import subspace_lab as sl
from subspace_lab.execution.executor import Executor

# Each takes one worker about ten seconds or more.
TABLE_SHAPES = {"hics": (160_000, 50), "refout": (3000, 50)}


@contextmanager
def start_process_cluster(worker_count, **options):
    loopback_options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=worker_count, threads_per_worker=1, **loopback_options, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def warm_up(method):
    sl.detect(sl.planted(600, 20), method, reference_rows=300, client=False, progress=False)


def measure_speed_up(method):
    table, seconds_by_count, scores_by_count = sl.planted(*TABLE_SHAPES[method]), {}, {}
    warm_up(method)
    with start_process_cluster(2) as client:
        client.run(warm_up, method)
        for worker_count in (2, 1):
            client.retire_workers(list(client.nthreads())[worker_count:], close_workers=True)
            assert len(client.nthreads()) == worker_count
            seconds_by_count[worker_count], result = measure_best_time(
                lambda: sl.detect(table, method, client=client, progress=False), 1
            )
            scores_by_count[worker_count] = result.scores
    assert scores_by_count[1].equals(scores_by_count[2])
    return {
        "method": method,
        "one worker s": seconds_by_count[1],
        "two s": seconds_by_count[2],
        "ratio": seconds_by_count[1] / seconds_by_count[2],
    }


def measure_overhead(name, client):
    with Executor(client) as executor:
        shared_array = executor.broadcast(np.zeros, 1000)

        def run_empty_stage(task_count):
            return list(executor.stream("nothing", len, [(shared_array,)] * task_count))

        run_empty_stage(8)
        record = {
            "workers": name,
            "stage of 8 tasks ms": 100 * measure_best_time(lambda: [run_empty_stage(8) for _ in range(10)])[0],
        }
        start_time = time.process_time()
        record["each task ms"] = measure_best_time(lambda: run_empty_stage(1000), 1)[0]
        record["of it CPU in this process"] = time.process_time() - start_time
    table = sl.planted()
    return record | {
        "HiCS 1,000 x 20 ms": 1000 * measure_best_time(lambda: sl.detect(table, "hics", client=client), 6)[0]
    }


def measure_cancellation(client, table, method, stage):
    run = sl.submit(table, method, client=client)
    while run.progress.stage != stage:
        assert not run.done(), run.result()
        time.sleep(0.01)
    time.sleep(0.7)
    start_time = time.perf_counter()
    run.cancel()
    while not run.done() or any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.01)
    return {
        "method": method,
        "stage": stage,
        "run": run.progress.state,
        "workers free after s": time.perf_counter() - start_time,
    }


if __name__ == "__main__":
    part_names = sys.argv[1:] or [*TABLE_SHAPES, "overhead", "cancel"]
    if "overhead" in part_names:
        with sl.connect("embedded") as embedded_client, start_process_cluster(2) as process_client:
            print_records(
                [
                    measure_overhead("threads", False),
                    measure_overhead("embedded", embedded_client),
                    measure_overhead("two processes", process_client),
                ]
            )
    if "cancel" in part_names:
        with start_process_cluster(2) as process_client:
            table = sl.planted(1_000_000, 50)
            process_client.run(warm_up, "auto")
            cases = [("auto", "scoring rows"), ("hics", "scoring subspaces"), ("hics", "scoring rows")]
            print_records(
                [
                    measure_cancellation(process_client, table, *case)
                    for case in [*cases, ("refout", "scoring the pool")]
                ]
            )
    if methods := [method for method in TABLE_SHAPES if method in part_names]:
        print_records([measure_speed_up(method) for method in methods])
