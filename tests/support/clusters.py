"""Real clusters for tests, on loopback only."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from distributed import Client, LocalCluster, Worker

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
TIMEOUT_SECONDS = 600  # only ends a hanging test, so it must allow for compilation on a slow machine


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition was still false after {TIMEOUT_SECONDS} s"
        time.sleep(0.01)


@contextmanager
def start_local_client(worker_count, **options):
    with (
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def start_process(*arguments, **environment):
    """Start Python with `arguments`, and kill it on exit."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=os.environ | environment) as child_process:
        try:
            yield child_process
        finally:
            child_process.kill()


def _run_worker(address):
    async def serve_until_finished():
        async with Worker(address, nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as worker:
            await worker.finished()

    asyncio.run(serve_until_finished())


@contextmanager
def replace_workers(client):
    """Run a worker process, and restart it whenever it dies. Dask's nanny stops if a worker dies during startup."""
    process_context, stop_event = multiprocessing.get_context("forkserver"), threading.Event()
    # Preloading the imports makes each restart several times faster.
    process_context.set_forkserver_preload(
        ["subspace_lab.api", "distributed", "dask.array", "zarr", "scipy.linalg", "pytest"]
    )

    def restart_until_stopped():
        while not stop_event.is_set():
            worker = process_context.Process(target=_run_worker, args=(client.scheduler.address,), daemon=True)
            worker.start()
            while worker.is_alive() and not stop_event.wait(0.02):
                pass
            worker.kill()
            worker.join()

    supervisor_thread = threading.Thread(target=restart_until_stopped)
    supervisor_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        supervisor_thread.join()
