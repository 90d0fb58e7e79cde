"""The Compute panel."""

import json
from contextlib import ExitStack
from pathlib import Path

import dask.config
import pytest
from distributed import Client, LocalCluster

import subspace_lab as sl
import subspace_widgets as sw
from tests.support.clusters import wait_until
from tests.workbench.helpers import get_text, open_panel


@pytest.mark.slow
@pytest.mark.cluster
def test_compute_panel_switches_between_clusters(create_workbench, player_frame, player_result, two_processes):
    workbench = create_workbench(player_frame)
    compute_panel = open_panel(workbench, sw.ComputePanel)
    wait_until(lambda: "1 worker connected" in get_text(compute_panel))
    compute_panel.kind_dropdown.value = "client"
    wait_until(lambda: "The notebook has no Dask client" in get_text(compute_panel))
    compute_panel.kind_dropdown.value = "address"
    compute_panel.address_input.value = "nowhere"
    with pytest.raises(sl.InputError, match="scheduler"):
        workbench.run().wait()
    assert " 'nowhere' is not a Dask client" in get_text(workbench.run_panel)
    open_panel(workbench, sw.ComputePanel).address_input.value = two_processes.scheduler.address
    wait_until(lambda: "2 workers connected" in get_text(compute_panel))
    assert workbench.run().wait().scores.identical(player_result.scores)


@pytest.mark.slow
@pytest.mark.cluster
def test_workbench_waits_for_workers_of_the_notebook_client_and_leaves_it_open(
    create_workbench, player_frame, player_result
):
    loopback_options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **loopback_options) as cluster, Client(cluster) as client:
        workbench = create_workbench(player_frame).run()
        wait_until(lambda: "Waiting for workers" in get_text(workbench.run_panel))
        assert f'href="{client.dashboard_link}"' in open_panel(workbench, sw.ComputePanel).status_text.value
        cluster.scale(1)
        assert workbench.wait().scores.identical(player_result.scores)
        workbench.close()
        assert client.submit(abs, -1).result() == 1


@pytest.mark.slow
@pytest.mark.cluster
def test_compute_panel_requests_an_address_and_does_not_run_in_the_kernel(create_workbench, player_frame):
    workbench = create_workbench(player_frame)
    compute_panel = open_panel(workbench, sw.ComputePanel)
    wait_until(lambda: "1 worker connected" in get_text(compute_panel))
    compute_panel.kind_dropdown.value = "address"
    wait_until(lambda: "Enter the scheduler's address" in get_text(compute_panel))
    with pytest.raises(sl.InputError, match="Enter the scheduler's address"):
        workbench.run().wait()
    assert "connected" not in get_text(open_panel(workbench, sw.ComputePanel))


@pytest.fixture(scope="module")
def tls_cluster():
    loopback_options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls://"}
    with LocalCluster(n_workers=1, threads_per_worker=3, processes=False, security=True, **loopback_options) as cluster:
        yield cluster


@pytest.mark.slow
@pytest.mark.cluster
@pytest.mark.parametrize("target", ["address", "scheduler file", "client"])
def test_compute_panel_runs_on_a_tls_cluster(create_workbench, player_frame, player_result, tls_cluster, target):
    workbench = create_workbench(player_frame)
    compute_panel = open_panel(workbench, sw.ComputePanel)
    wait_until(lambda: "1 worker connected" in get_text(compute_panel))
    Path("cert.pem").write_text(tls_cluster.security.tls_ca_file)
    Path("key.pem").write_text(tls_cluster.security.tls_client_key)
    Path("scheduler.json").write_text(json.dumps({"address": tls_cluster.scheduler_address}))
    tls_settings = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    with ExitStack() as exit_stack:
        if target == "client":
            exit_stack.enter_context(Client(tls_cluster))
            compute_panel.kind_dropdown.value = "client"
        else:
            compute_panel.kind_dropdown.value = "address"
            compute_panel.address_input.value = (
                tls_cluster.scheduler_address if target == "address" else "scheduler.json"
            )
            wait_until(lambda: "names its keys" in get_text(compute_panel))
            settings = {f"distributed.comm.tls.{name}": path for name, path in tls_settings.items()}
            exit_stack.enter_context(dask.config.set(settings))
            compute_panel.connect_button.click()
        wait_until(lambda: "1 worker connected, with 3 threads" in get_text(compute_panel))
        previous_task_count = tls_cluster.workers[0].state.executed_count
        assert workbench.run().wait().scores.identical(player_result.scores)
        assert tls_cluster.workers[0].state.executed_count > previous_task_count
        workbench.close()
