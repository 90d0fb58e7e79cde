"""Runs through dask-jobqueue on the Slurm that `.ci/slurm` starts, and never on a site's own."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client, WorkerPlugin

import subspace_lab as sl
from tests.support.clusters import LOOPBACK, wait_until

SLURM_CONFIG_PATH = Path("/run/subspace-lab-slurm/slurm.conf")


@pytest.fixture
def slurm(monkeypatch):
    if not SLURM_CONFIG_PATH.exists():
        fail_or_skip = pytest.fail if os.environ.get("SUBSPACE_LAB_NO_SKIPS") == "1" else pytest.skip
        fail_or_skip("the Slurm for tests is not running; .ci/slurm starts it, as root on Debian")
    monkeypatch.setenv("SLURM_CONF", str(SLURM_CONFIG_PATH))


def list_job_ids():
    return subprocess.run(["squeue", "--noheader", "--format=%i"], capture_output=True, check=True).stdout.split()


@pytest.mark.slurm
@pytest.mark.cluster
@pytest.mark.slow
def test_submit_on_slurm_waits_for_jobs_and_survives_cancelled_job(slurm, tmp_path):
    from dask_jobqueue import SLURMCluster

    cancel_marker = tmp_path / "cancelled"

    class CancelOwnJob(WorkerPlugin):
        """The first worker to start on the rows cancels its job, and holds its task until the signal comes."""

        def transition(self, key, start, finish, **_):
            if finish == "executing" and key[0].startswith("scoring_rows"):
                try:
                    cancel_marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]], check=True)
                subprocess.run(["sleep", "60"])

    values = sl.planted(30_000, 8).drop(columns="outlier").to_numpy()
    xr.Dataset({"values": (("row", "variable"), values)}).chunk(row=2500).to_zarr(tmp_path / "in.zarr", zarr_format=2)
    detect_options = {
        "data": xr.open_zarr(tmp_path / "in.zarr"),
        "method": sl.HiCS(cutoff=20, top=10),
        "reference_rows": 1000,
    }
    expected_result = sl.detect(**detect_options, client=False)
    with (
        SLURMCluster(
            cores=1,
            memory="1GB",
            walltime="00:05:00",
            nanny=False,
            security=True,
            shared_temp_directory=str(tmp_path),
            log_directory=str(tmp_path),
            scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False},
            worker_extra_args=LOOPBACK,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        client.register_plugin(CancelOwnJob())
        run = sl.submit(**detect_options, client=client, out=tmp_path / "scores.zarr")
        wait_until(lambda: run.progress.state == "waiting for workers")
        cluster.scale(jobs=2)
        result = run.result(180)
        assert cancel_marker.exists()
        wait_until(lambda: len(list_job_ids()) == 1)
    wait_until(lambda: not list_job_ids())
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").score, expected_result.scores)
    assert result.top(20).equals(expected_result.top(20))
