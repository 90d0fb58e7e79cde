"""A run across four hosts with TLS and `interface=`, during which one worker's network link goes down.

    sudo python benchmarks/hosts.py [--stage "scoring rows"]

The hosts are network namespaces around a bridge in a fifth, with no route to any other network. One has the scheduler
and the client, and three have a worker each. The last worker cannot see the output directory. Dask's timeouts keep
their defaults. The script fails unless the stores equal those of an undisturbed run in memory.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import xarray as xr
from common import skip_benchmark
from distributed import Client, Security

import subspace_lab as sl

HOST_ADDRESSES = {"head": "10.77.0.1", "worker1": "10.77.0.2", "worker2": "10.77.0.3", "worker3": "10.77.0.4"}
INTERFACE = "ib0"
ROW_COUNT, CHUNK_ROWS = 600_000, 25_000
RUN_TIMEOUT = 600  # seconds


def run_ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


@contextmanager
def create_network(prefix):
    """Create the namespace `prefix` + name for each host, and delete them all afterwards."""
    switch = f"{prefix}switch"
    with ExitStack() as stack:
        for name in ("switch", *HOST_ADDRESSES):
            run_ip(f"netns add {prefix}{name}")
            stack.callback(run_ip, f"netns delete {prefix}{name}")
        run_ip(f"-n {switch} link add bridge0 up type bridge")
        for name, address in HOST_ADDRESSES.items():
            run_ip(f"-n {switch} link add {name} up master bridge0 type veth peer {INTERFACE} netns {prefix}{name}")
            run_ip(f"-n {prefix}{name} address add {address}/24 dev {INTERFACE}")
            run_ip(f"-n {prefix}{name} link set {INTERFACE} up")
            run_ip(f"-n {prefix}{name} link set lo up")
        yield


def write_tls_keys(directory):
    """Return the environment variables that name a new key in Dask's configuration."""
    security, certificate_path, key_path = Security.temporary(), directory / "certificate.pem", directory / "key.pem"
    certificate_path.write_text(security.tls_ca_file)
    key_path.write_text(security.tls_client_key)
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": certificate_path}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"TLS__{role}__CERT": certificate_path, f"TLS__{role}__KEY": key_path}
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


def run_hosts(stage):
    prefix = f"subspace{os.getpid()}"
    with tempfile.TemporaryDirectory() as directory_name, create_network(prefix), ExitStack() as stack:
        directory = Path(directory_name)
        (directory / "output").mkdir()
        environment = os.environ | write_tls_keys(directory)

        def start_process(host, *command):
            process = subprocess.Popen(["ip", "netns", "exec", prefix + host, *command], env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        dask = [sys.executable, "-m", "dask"]
        options = ["--interface", INTERFACE, "--protocol", "tls", "--scheduler-file", directory / "scheduler.json"]
        options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start_process("head", *dask, "scheduler", *options, "--preload", "subspace_lab")
        # `ip netns exec` gives the process its own mounts.
        hide_output = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', directory / "output"]
        for host, wrapper in (("worker1", []), ("worker2", []), ("worker3", hide_output)):
            start_process(host, *wrapper, *dask, "worker", *options, "--name", host, "--nthreads", "1", "--no-nanny")
        client_command = [sys.executable, __file__, "--stage", stage, "--as-client", prefix, directory]
        return start_process("head", *client_command).wait(RUN_TIMEOUT)


def run_client(stage, prefix, directory):
    frame = sl.planted(ROW_COUNT, 10).drop(columns="outlier")
    xr.Dataset(frame).chunk(CHUNK_ROWS).to_zarr(directory / "input.zarr", zarr_format=2)
    data, output_directory, cut_times = xr.open_zarr(directory / "input.zarr"), directory / "output", []
    expected = sl.detect(data.compute(), client=False, progress=False)

    def cut_link(progress):
        if progress.stage == stage and progress.done and not cut_times:
            run_ip(f"-n {prefix}switch link set worker1 down")
            cut_times.append(time.perf_counter())
            print(f"worker1 is cut off at {progress.done:,} of {progress.total:,} in {stage!r}", flush=True)

    with Client(scheduler_file=directory / "scheduler.json", set_as_default=False) as client:
        client.wait_for_workers(3)
        expected_addresses = {f"tls://{address}" for address in HOST_ADDRESSES.values()}
        addresses = {address.rpartition(":")[0] for address in (client.scheduler.address, *client.nthreads())}
        assert addresses == expected_addresses, addresses
        listening_hosts = {item.laddr.ip for item in psutil.net_connections() if item.status == psutil.CONN_LISTEN}
        assert listening_hosts <= {HOST_ADDRESSES["head"], "127.0.0.1"}, listening_hosts
        result = sl.detect(data, client=client, out=output_directory / "scores.zarr", progress=cut_link)
        assert cut_times, f"the run has no stage {stage!r}"
        print(f"The run ended {time.perf_counter() - cut_times[0]:.0f} s later.", flush=True)
        result.export_clean_data(output_directory / "cleaned.zarr", client=client)
        assert len(client.nthreads()) == 2

    stored = xr.load_dataset(output_directory / "scores.zarr")
    np.testing.assert_array_equal(stored["score"], expected.scores)
    np.testing.assert_array_equal(stored["flag"], expected.flags)
    assert result.top(100).equals(expected.top(100))
    xr.testing.assert_equal(xr.load_dataset(output_directory / "cleaned.zarr"), expected.clean_data())
    assert sorted(path.name for path in output_directory.iterdir()) == ["cleaned.zarr", "scores.zarr"]
    print("The scores, flags, top rows and cleaned data equal those of the undisturbed run.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", default="scoring rows", help="the stage in which the link goes down")
    parser.add_argument("--as-client", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_client:
        run_client(options.stage, options.as_client[0], Path(options.as_client[1]))
    elif os.geteuid() != 0 or shutil.which("ip") is None:
        skip_benchmark("network namespaces need root, and the command ip")
    else:
        sys.exit(run_hosts(options.stage))


if __name__ == "__main__":
    main()
