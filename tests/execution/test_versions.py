"""A scheduler or worker on another Python version is named, and loads none of the client's code."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from distributed import Client

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.execution.run import Run
from tests.support.clusters import LOOPBACK, TIMEOUT_SECONDS, start_local_client, start_process, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.filterwarnings("ignore:Mismatched versions")]

OTHER_VERSION = "3.14"
# Imitates another Python: it reports another version, and aborts when it loads a pickled function's bytecode.
OTHER_PYTHON_PRELOAD = """
import collections, os, sys, types
import numpy, pandas, distributed.shuffle, distributed.dashboard.scheduler

def abort_on_bytecode(event, arguments):
    if event == "pickle.find_class" and arguments[0].startswith("cloudpickle") and arguments[1] == "_make_function":
        os._exit(134)

sys.addaudithook(abort_on_bytecode)
VersionInfo = collections.namedtuple("VersionInfo", "major minor micro releaselevel serial")
sys.version_info = VersionInfo(3, 14, 0, "final", 0)
"""


@contextmanager
def start_on_other_python(directory, *arguments):
    preload_path = directory / "other_python.py"
    preload_path.write_text(OTHER_PYTHON_PRELOAD)
    with start_process("-m", "dask", *arguments, *LOOPBACK, "--preload", preload_path) as process:
        yield process


def test_connect_rejects_scheduler_on_other_python(tmp_path):
    scheduler_file = tmp_path / "scheduler.json"
    with start_on_other_python(tmp_path, "scheduler", "--port", 0, "--scheduler-file", scheduler_file) as process:
        wait_until(lambda: process.poll() or (scheduler_file.exists() and scheduler_file.stat().st_size))
        with pytest.raises(sl.ClusterError, match=f"scheduler tcp://127.0.0.1:.* runs Python {OTHER_VERSION},"):
            sl.detect(sl.planted(200, 4), client=scheduler_file)
        with Client(scheduler_file=scheduler_file, set_as_default=False) as client:
            assert client.scheduler_info()["n_workers"] == 0  # the scheduler still responds


def test_executor_rejects_late_and_present_worker_on_other_python(tmp_path):
    expected_message = f"worker tcp://127.0.0.1:.* runs Python {OTHER_VERSION}, .* Restart it with Python"
    table = sl.planted(200, 4)
    with start_local_client(0, processes=False) as client, ExitStack() as exit_stack:
        scheduler, executor = client.cluster.scheduler, Executor(client)
        run = Run(
            executor, lambda: list(executor.stream("adding", lambda value: value + 1, [(executor.broadcast(abs, 1),)]))
        )
        wait_until(lambda: scheduler.tasks)
        worker_arguments = ("worker", scheduler.address, "--no-nanny", "--nthreads", 1)
        worker_process = exit_stack.enter_context(start_on_other_python(tmp_path, *worker_arguments))
        wait_until(lambda: run.done() or worker_process.poll())
        assert worker_process.poll() is None
        with pytest.raises(sl.ClusterError, match=expected_message):
            run.result()

        initial_task_count = scheduler.n_tasks
        with pytest.raises(sl.ClusterError, match=expected_message):
            sl.detect(table, "hics", client=client)
        assert scheduler.n_tasks == initial_task_count

        bytecode_future = client.submit(lambda: None)  # confirms that the imitation detects bytecode
        assert worker_process.wait(TIMEOUT_SECONDS) == 134
        bytecode_future.cancel()
        exit_stack.close()
        wait_until(lambda: not scheduler.workers)
        client.cluster.scale(1)
        result = sl.submit(table, "hics", client=client).result(TIMEOUT_SECONDS)
        np.testing.assert_array_equal(result.scores, sl.detect(table, "hics", client=False).scores)
