"""Connections to each type of cluster, including the embedded one."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client
from distributed.security import Security

import subspace_lab as sl
from subspace_lab._workarounds.dask_logs import purge_message_logs
from subspace_lab.execution.executor import Executor
from tests.support.clusters import LOOPBACK, TIMEOUT_SECONDS, start_local_client, start_process, wait_until

pytestmark = pytest.mark.cluster

HICS = sl.HiCS(iterations=10, cutoff=10, top=5)
SHORT_CONNECT_TIMEOUT = {"distributed.comm.timeouts.connect": "0.5s"}


@pytest.fixture(scope="module")
def table():
    return sl.planted(300, 6)


@pytest.fixture(scope="module")
def expected_scores(table):
    return sl.detect(table, HICS, client=False).scores


def get_listening_addresses():
    return {item.laddr for item in psutil.Process().net_connections() if item.status == "LISTEN"}


def test_detect_without_client_opens_no_port(table):
    initial_state, observed_addresses = get_listening_addresses(), set()
    sl.detect(table, HICS, progress=lambda _: observed_addresses.update(get_listening_addresses()))
    assert observed_addresses <= initial_state


@pytest.mark.slow
def test_detect_in_memory_imports_no_private_dask_module():
    script = f"import sys, subspace_lab as sl; sl.detect(sl.planted(300, 6), sl.{HICS}); print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    source_paths = [Path(find_spec(name).origin) for name in module_names if name.startswith("subspace_lab.")]
    assert [path.name for path in source_paths if re.search(r"dask\._|_data_producer", path.read_text("utf-8"))] == []


@pytest.mark.slow
def test_purge_message_logs_removes_only_own_messages(table):
    with start_local_client(1, processes=False) as client:
        foreign_future = client.submit(abs, -1, key="of-another-user")
        foreign_future.result()
        sl.detect(table, HICS, client=client)
        # The run's own purge has a short timeout, so a slow scheduler may need a second one.
        client.sync(purge_message_logs, client)
        for stream in (client.scheduler_comm, *client.cluster.scheduler.stream_comms.values()):
            messages = [item for batch in list(stream.recent_message_log) for item in batch]
            task_messages = [item for item in messages if "run_spec" in item or "expr_ser" in item]
            assert [item.get("keys") or {item["key"]} for item in task_messages] == [{foreign_future.key}]


@pytest.mark.slow
def test_embedded_cluster_listens_on_loopback_until_last_release(table, expected_scores):
    initial_state = get_listening_addresses()
    with sl.connect() as first_connection:
        with sl.connect("embedded") as second_connection:
            assert first_connection.client is second_connection.client and (
                first_connection.kind,
                first_connection.workers,
            ) == ("embedded", 1)
        opened_addresses = get_listening_addresses() - initial_state
        assert [address.ip for address in opened_addresses] == [
            "127.0.0.1"
        ] * 2  # the scheduler and the worker; no HTTP
        np.testing.assert_array_equal(sl.detect(table, HICS, client=first_connection).scores, expected_scores)
        assert first_connection.dashboard_link is None
    assert not get_listening_addresses() & opened_addresses


@pytest.mark.slow
def test_embedded_cluster_accepts_only_its_own_tls_key():
    with sl.connect("embedded") as connection:
        address, cluster_security = connection.client.scheduler.address, connection.client.security
        other_security = Security.temporary()
        # This trusts the cluster's public certificate, but presents a different key.
        foreign_security = Security(
            tls_ca_file=cluster_security.tls_ca_file,
            tls_client_cert=other_security.tls_client_cert,
            tls_client_key=other_security.tls_client_key,
        )
        for target, security in [(address.replace("tls:", "tcp:"), None), (address, foreign_security)]:
            with dask.config.set(SHORT_CONNECT_TIMEOUT), pytest.raises((OSError, RuntimeError)):
                Client(target, security=security, set_as_default=False)
        authorized_client = Client(address, security=cluster_security, set_as_default=False)
        assert authorized_client.submit(abs, -1).result() == 1
        authorized_client.close()


@pytest.mark.slow
def test_embedded_cluster_exits_silently_during_run():
    script = """
import time, subspace_lab as sl
run = sl.submit(sl.planted(5000, 60), sl.HiCS(iterations=100_000), client=sl.connect())
while not run.progress.best:
    assert not run.done(), run.result()
    time.sleep(0.01)
"""
    completed_process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert (completed_process.returncode, completed_process.stdout, completed_process.stderr) == (0, "", "")


@pytest.mark.parametrize("final_statement", ["pass", "run.cancel(); ended.wait()"], ids=["exit", "cancel"])
@pytest.mark.slow
def test_run_ends_silently_while_result_is_in_transit(final_statement):
    script = f"""
import asyncio, threading, time, subspace_lab as sl
connection, fetching, ended = sl.connect(), threading.Event(), threading.Event()
scheduler = connection.client.cluster.scheduler

async def gather_at_the_worst_time(keys):
    fetching.set()
    deadline = time.monotonic() + 0.3
    while all(scheduler.get_who_has(keys).values()) and time.monotonic() < deadline:
        await asyncio.sleep(0)
    return await scheduler.gather(keys)

scheduler.handlers["gather"] = gather_at_the_worst_time
run = sl.submit(sl.planted(300, 6), sl.{HICS}, client=connection)
run.add_done_callback(lambda _: ended.set())
fetching.wait()
{final_statement}
"""
    completed_process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert (completed_process.returncode, completed_process.stdout, completed_process.stderr) == (0, "", "")


@pytest.mark.slow
def test_detect_uses_active_client_unless_client_is_false(table, two_processes):
    def count_tasks_run(**options):
        initial_state = two_processes.cluster.scheduler.n_tasks
        sl.detect(table, HICS, **options)
        return two_processes.cluster.scheduler.n_tasks - initial_state

    with Client(two_processes.cluster) as active_client:
        assert count_tasks_run() > 0 and count_tasks_run(client=False) == 0
        with sl.connect() as connection:
            assert (connection.kind, connection.workers, connection.threads) == ("client", 2, 2)
        assert active_client.status == "running"
    assert count_tasks_run() == 0


@pytest.mark.parametrize("target_type", ["cluster", "address", "host and port", "file"])
@pytest.mark.slow
def test_connect_accepts_each_target_type_and_leaves_cluster_running(
    target_type, table, expected_scores, two_processes, tmp_path
):
    address, scheduler = two_processes.scheduler.address, two_processes.cluster.scheduler
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": address}))
    targets_by_type = {"cluster": two_processes.cluster, "address": address, "file": tmp_path / "scheduler.json"}
    initial_state, initial_clients = scheduler.n_tasks, set(scheduler.clients)
    result = sl.detect(table, HICS, client=targets_by_type.get(target_type, address.removeprefix("tcp://")))
    np.testing.assert_array_equal(result.scores, expected_scores)
    assert scheduler.n_tasks > initial_state
    wait_until(lambda: set(scheduler.clients) <= initial_clients)
    assert two_processes.submit(abs, -1).result() == 1


@pytest.mark.slow
def test_connect_rejects_invalid_and_unreachable_targets_in_one_line(table, tmp_path):
    (tmp_path / "other.json").write_text("not a scheduler file")
    with start_local_client(0) as closed_client:
        pass
    with socket.socket() as unused_socket, dask.config.set(SHORT_CONNECT_TIMEOUT):
        unused_socket.bind(("127.0.0.1", 0))
        unreachable_address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        for target in (unreachable_address, tmp_path / "absent.json", tmp_path / "other.json", closed_client, 4, True):
            with pytest.raises(sl.ClusterError if target is unreachable_address else sl.InputError) as error_info:
                sl.detect(table, HICS, client=target)
            assert "\n" not in str(error_info.value)


@pytest.mark.slow
def test_submit_names_tls_worker_with_missing_or_different_package(table, expected_scores, tmp_path):
    """The scheduler never has the package."""
    tls_keys = Security.temporary()
    (tmp_path / "cert.pem").write_text(tls_keys.tls_ca_file)
    (tmp_path / "key.pem").write_text(tls_keys.tls_client_key)
    certificate_path, key_path, scheduler_file = (
        str(tmp_path / name) for name in ("cert.pem", "key.pem", "scheduler.json")
    )
    common_arguments = [
        *LOOPBACK,
        "--scheduler-file",
        scheduler_file,
        "--protocol",
        "tls",
        "--tls-ca-file",
        certificate_path,
    ]
    common_arguments += [
        "--tls-cert",
        certificate_path,
        "--tls-key",
        key_path,
        "--preload",
        find_spec("subspace_lab._workarounds.ssl_error_queue").origin,
    ]
    for name, source in {"none": "raise ModuleNotFoundError('not here')", "old": "__version__ = '0.0.1'"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "subspace_lab.py").write_text(source)

    def start_dask_command(*arguments, package):
        return start_process("-P", "-m", "dask", *arguments, *common_arguments, PYTHONPATH=str(tmp_path / package))

    with ExitStack() as exit_stack:
        exit_stack.enter_context(start_dask_command("scheduler", "--port", 0, package="none"))
        tls_settings = {"ca-file": certificate_path, "client.cert": certificate_path, "client.key": key_path}
        exit_stack.enter_context(
            dask.config.set({f"distributed.comm.tls.{name}": path for name, path in tls_settings.items()})
        )
        wait_until(lambda: Path(scheduler_file).exists() and Path(scheduler_file).stat().st_size)
        worker = ("worker", "--no-nanny", "--nthreads", 1)
        for package, message in {"none": "cannot import subspace_lab", "old": "has subspace_lab 0.0.1"}.items():
            with start_dask_command(*worker, package=package), pytest.raises(sl.ClusterError) as error_info:
                sl.submit(table, HICS, client=scheduler_file).result(TIMEOUT_SECONDS)
            error_info.match(f"{message}.* Install subspace-lab {sl.__version__}")
        with start_dask_command(*worker, package=Path(sl.__file__).parents[1]):
            np.testing.assert_array_equal(
                sl.submit(table, HICS, client=scheduler_file).result(TIMEOUT_SECONDS).scores, expected_scores
            )


@pytest.mark.slow
def test_submit_waits_for_first_worker_and_reports_it(table, expected_scores, capsys):
    with start_local_client(0, processes=False) as client:
        cancelled_run = sl.submit(table, HICS, client=client)
        run = sl.submit(table, HICS, client=client, progress=True)
        wait_until(lambda: "waiting for workers" in capsys.readouterr().err)
        assert run.progress.state == "waiting for workers"
        cancelled_run.cancel()
        with pytest.raises(sl.Cancelled):
            cancelled_run.result(TIMEOUT_SECONDS)
        client.cluster.scale(1)
        np.testing.assert_array_equal(run.result(TIMEOUT_SECONDS).scores, expected_scores)


@pytest.mark.slow
def test_executor_scales_adaptive_cluster_up_from_zero_and_down(table, expected_scores, tmp_path):
    with start_local_client(0, processes=False) as client:
        client.cluster.adapt(minimum=0, maximum=3, interval="50ms", target_duration="100ms", wait_count=1)
        np.testing.assert_array_equal(
            sl.submit(table, HICS, client=client).result(TIMEOUT_SECONDS).scores, expected_scores
        )

        def get_worker_address(_):
            from distributed import get_worker

            (tmp_path / get_worker().id).touch()
            time.sleep(0.05 if len(list(tmp_path.iterdir())) >= 3 else 1)  # leaves work for workers that start slowly
            return get_worker().address

        with Executor(client) as executor:
            assert len(set(executor.stream("waiting", get_worker_address, [(executor.broadcast(abs, 1),)] * 80))) >= 3
        wait_until(lambda: not client.cluster.scheduler.workers)
