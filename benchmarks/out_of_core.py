"""A table in Zarr on two workers of 1 GB each: what each process spends, at one size and at a tenth of it.

    python benchmarks/out_of_core.py [--rows 20000000] [--columns 20] [--clean] [--time] [--directory /scratch/tables]

The scheduler, the workers and each size's client have processes of their own. The tables take 4 bytes for each cell
on disk. They are deleted afterwards, unless --directory names where to keep them for the next call.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import xarray as xr
from common import print_records, skip_benchmark
from distributed import Client

import subspace_lab as sl

GROUPS = [("curve", 2), ("clusters", 3), ("ring", 2), ("sum", 3)]
CHUNK_BYTES = 32_000_000
WORKER_COUNT = 2


def write_table(path, row_count, column_count):
    """Write one float32 variable for each column, as in sensor archives, and the outliers' positions beside it."""
    outlier_positions, column_indices = [], iter(range(column_count))

    def append_variable(values):
        variable = xr.Dataset({f"v{next(column_indices):02}": ("row", np.asarray(values, np.float32))})
        variable.chunk(row=CHUNK_BYTES // (4 * column_count)).to_zarr(path, mode="a", zarr_format=2)

    for seed, group in enumerate(GROUPS):
        frame = sl.planted(row_count, group[1], groups=[group], outliers=25, seed=seed)
        outlier_positions += frame.attrs["outliers"]
        for name in frame.attrs["subspaces"][0]:
            append_variable(frame[name])
    for seed in range(sum(subspace_size for _, subspace_size in GROUPS), column_count):
        append_variable(np.random.default_rng(seed).random(row_count, np.float32))
    np.save(path.with_suffix(".npy"), np.unique(outlier_positions))


def compute_chunked_auc(scores, outlier_positions):
    """ROC AUC, a chunk at a time, so that measuring it does not count as the client's memory."""
    outlier_scores = scores[outlier_positions].compute()
    lower_score_counts = np.zeros(len(outlier_scores))
    for block in scores.blocks:
        sorted_scores = np.sort(block.compute())
        lower_score_counts += (
            sorted_scores.searchsorted(outlier_scores, "left") + sorted_scores.searchsorted(outlier_scores, "right")
        ) / 2
    return (
        (lower_score_counts.sum() - len(outlier_scores) ** 2 / 2)
        / len(outlier_scores)
        / (len(scores) - len(outlier_scores))
    )


def get_peak_megabytes(pid="self"):
    """Unlike `ru_maxrss`, this does not include the peak of the parent process."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def call_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process_pool:
        return process_pool.submit(function, *arguments).result()


@contextmanager
def start_cluster(directory):
    """Yield the scheduler's file and its process ID."""
    scheduler_file = directory / "scheduler.json"
    options = ["--scheduler-file", scheduler_file, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    worker_arguments = ["worker", "--nthreads", "1", "--memory-limit", "1GB", "--no-nanny"]
    with ExitStack() as stack:
        process_ids = []
        for arguments in (["scheduler"], *[worker_arguments] * WORKER_COUNT):
            command = [sys.executable, "-m", "dask", *arguments, *options, "--no-dashboard"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            process_ids.append(process.pid)
        yield scheduler_file, process_ids[0]


def measure_step(client, scheduler_pid, function):
    """Return the result of `function`, and what it cost each process."""

    def read_counters():
        task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        return {
            "tasks": task_count,
            "seconds": time.perf_counter(),
            "workers' CPU s": sum(client.run(time.process_time).values()),
            "scheduler CPU s": sum(psutil.Process(scheduler_pid).cpu_times()[:2]),
            "client CPU s": time.process_time(),
        }

    initial_counters, result = read_counters(), function()
    record = {name: value - initial_counters[name] for name, value in read_counters().items()}
    return result, record | {
        "client MB": get_peak_megabytes(),
        "worker MB": max(map(get_peak_megabytes, client.run(os.getpid).values())),
    }


def measure_run(table_path, output_directory, scheduler_file, scheduler_pid, options):
    """Return a record for each step, and one for each stage of the detection."""
    stage_ends = {}

    def record_stage(progress):
        if progress.state == "running":
            stage_ends[progress.stage] = (progress.elapsed, time.process_time())

    with Client(scheduler_file=scheduler_file, set_as_default=False) as client:
        client.wait_for_workers(WORKER_COUNT)
        data, method = xr.open_zarr(table_path), options.method
        keywords = {"client": client, "out": output_directory / "scores.zarr", "progress": False}
        for _ in range(2):  # all processes import and load their kernels
            sl.detect(data.isel(row=slice(25_000)), method, search_rows=2000, reference_rows=1000, **keywords)
        data = data.rename(row="time") if options.time else data
        keywords["progress"], previous_end = record_stage, (0, time.process_time())
        result, record = measure_step(client, scheduler_pid, lambda: sl.detect(data, method, **keywords))
        label = {"rows": len(result.row_scores)}
        records = [label | {"step": "detect"} | record]
        if options.clean:
            path = output_directory / "cleaned.zarr"
            _, record = measure_step(client, scheduler_pid, lambda: result.export_clean_data(path, client=client))
            records.append(label | {"step": "clean"} | record)
            shutil.rmtree(path)
        records[0]["AUC"] = compute_chunked_auc(result.row_scores, np.load(table_path.with_suffix(".npy")))
    stage_records = []
    for stage, end in sorted(stage_ends.items(), key=lambda item: item[1]):
        seconds, cpu_seconds = np.subtract(end, previous_end)
        stage_records.append(label | {"until the end of": stage, "seconds": seconds, "client CPU s": cpu_seconds})
        previous_end = end
    return records, stage_records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--clean", action="store_true", help="also write a cleaned copy")
    parser.add_argument("--time", action="store_true", help="put the rows along a dimension of time")
    parser.add_argument("--directory", type=Path)
    parser.add_argument("--write-only", action="store_true", help="write the tables, and measure nothing")
    options = parser.parse_args()
    if options.directory:
        options.directory.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.directory) as directory_name:
        directory, records, stage_records = Path(directory_name), [], []
        if shutil.disk_usage(directory).free < (required_bytes := (9 * options.columns + 30) * options.rows):
            skip_benchmark(f"{directory.parent} needs {required_bytes / 1e9:.1f} GB of free disk space")
        for row_count in (options.rows // 10, options.rows):
            table_path = (options.directory or directory) / f"{row_count}x{options.columns}.zarr"
            if not table_path.with_suffix(".npy").exists():
                call_in_new_process(write_table, table_path, row_count, options.columns)
            if options.write_only:
                continue
            with start_cluster(Path(tempfile.mkdtemp(dir=directory))) as cluster:
                arguments = (table_path, directory, *cluster, options)
                run_records, run_stage_records = call_in_new_process(measure_run, *arguments)
            records += run_records
            stage_records += run_stage_records
    if records:
        print_records(stage_records)
        print_records(records)


if __name__ == "__main__":
    main()
