"""fsspec URLs, against SeaweedFS's S3 server on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import traceback
from contextlib import ExitStack, suppress
from uuid import uuid4

import dask.dataframe as dd
import fsspec
import numpy as np
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.cli.parser import main
from subspace_lab.execution import dask_backend
from subspace_lab.io.loading import load_table
from subspace_lab.io.remote import redact_url
from tests.support.clusters import wait_until

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
FRAME = sl.planted(100, 4).drop(columns="outlier").round(4)
FRAME.attrs = {}


def reserve_ports(port_count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(port_count)]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if shutil.which("weed") is None:
        fail_or_skip = pytest.fail if os.environ.get("SUBSPACE_LAB_NO_SKIPS") == "1" else pytest.skip
        fail_or_skip("SeaweedFS's weed is not on PATH; conda-forge has it as seaweedfs")
    directory = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{service}.port{suffix}" for service in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")]
    ports = dict(zip(names, reserve_ports(len(names)), strict=True))
    command = [
        *("weed", "server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16"),
        *("-volume.max=100", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    options = {"key": ACCESS_KEY, "secret": SECRET_KEY, "endpoint_url": f"http://127.0.0.1:{ports['s3.port']}"}

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            return True
        return False

    with pytest.MonkeyPatch.context() as patch, (directory / "log").open("w") as log:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setitem(fsspec.config.conf, "s3", options)
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
        try:
            wait_until(is_listening)
            filesystem = fsspec.filesystem("s3", use_listings_cache=False, **options)
            filesystem.mkdir("bucket")
            yield filesystem
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def prefix(s3):
    return f"s3://bucket/{uuid4().hex}"


@pytest.fixture(scope="module")
def result():
    return sl.detect(FRAME, "fullspace")


def read_objects(s3, url):
    return {key: s3.cat_file(key) for key in s3.find(url)}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("sftp://user:p@ss/word@host/a.csv", "sftp://host/a.csv"),
        ("https://token@host:8443/a.csv?X-Amz-Signature=abc", "https://host:8443/a.csv"),
        ("az://container/a.csv?sig=abc", "az://container/a.csv"),
        ("s3://bucket/a@2x/part-?.parquet", "s3://bucket/a@2x/part-?.parquet"),
    ],
)
def test_redact_url_removes_credentials_only(url, expected):
    assert redact_url(url) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "parts", "parts/*.parquet", "a.nc", "a.zarr"])
def test_load_table_reads_a_url(s3, prefix, tmp_path, name):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "parts").mkdir()
    for start in (0, 50):
        FRAME[start : start + 50].to_parquet(tmp_path / f"parts/{start}.parquet", index=False)
    FRAME.to_xarray().to_netcdf(tmp_path / "a.nc")
    FRAME.to_xarray().to_zarr(tmp_path / "a.zarr", zarr_format=2)
    s3.put(f"{tmp_path}/", prefix, recursive=True)
    table = load_table(f"{prefix}/{name}", columns=list(FRAME))
    np.testing.assert_array_equal(table.values, FRAME)
    assert str(table.files[0]).startswith(prefix)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run.nc", "run.zarr"])
def test_save_replaces_a_url_that_export_cannot(s3, prefix, result, name):
    for _ in range(2):
        result.save(f"{prefix}/{name}")
    with pytest.raises(sl.InputError, match="is a saved result"):
        result.export(f"{prefix}/{name}")
    np.testing.assert_array_equal(sl.load(f"{prefix}/{name}").scores, result.scores)
    assert all(key.split("/")[2] == name for key in s3.find(prefix))


@pytest.mark.slow
def test_command_reads_and_writes_urls_and_protects_its_input(s3, prefix, result, monkeypatch):
    s3.pipe(f"{prefix}/a.csv", FRAME.to_csv(index=False).encode())
    outputs = [f"--out={prefix}/out.zarr", f"--save={prefix}/run.nc", f"--report={prefix}/report.html"]
    monkeypatch.setattr("sys.argv", ["subspace-lab", "detect", f"{prefix}/a.csv", "--method=fullspace", *outputs])
    assert not main()
    np.testing.assert_allclose(xr.open_zarr(f"{prefix}/out.zarr")["score"], result.scores)
    assert b"a.csv" in s3.cat_file(f"{prefix}/report.html")
    with pytest.raises(sl.InputError, match="would replace the input"):
        sl.load(f"{prefix}/run.nc").export(f"{prefix}/a.csv")


@pytest.mark.slow
@pytest.mark.parametrize(("key", "name"), [("a.nc", "a.nc"), ("a.zarr/notes.txt", "a.zarr"), ("a.csv/b", "a.csv")])
def test_export_refuses_a_url_with_other_data(s3, prefix, result, key, name):
    s3.pipe(f"{prefix}/{key}", b"measurements")
    with pytest.raises(sl.InputError, match="something other than an earlier result"):
        result.export(f"{prefix}/{name}")
    assert list(read_objects(s3, prefix).values()) == [b"measurements"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method_name", "failing_key"),
    [("_put_file", r"/new/score/"), ("_cp_file", r"backup-\w+/score/0"), ("_cp_file", r"a\.zarr/score/0")],
    ids=["upload", "backup", "move"],
)
def test_export_keeps_a_store_after_a_failed_request(s3, prefix, result, monkeypatch, method_name, failing_key):
    result.export(f"{prefix}/a.zarr")
    expected, send_request = read_objects(s3, prefix), getattr(type(s3), method_name)

    async def fail_request(filesystem, source, target, **keywords):
        if re.search(failing_key, target) and "backup" not in source:
            raise OSError(f"signed with {SECRET_KEY}")
        return await send_request(filesystem, source, target, **keywords)

    monkeypatch.setattr(type(s3), method_name, fail_request)
    with pytest.raises(sl.InputError, match="cannot be written") as caught:
        result.with_threshold(0).export(f"{prefix}/a.zarr")
    assert SECRET_KEY not in "".join(traceback.format_exception(caught.value))
    assert read_objects(s3, prefix) == expected


def configure_s3(options):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    fsspec.config.conf["s3"] = options


@pytest.mark.slow
@pytest.mark.parametrize("worker_secret", [SECRET_KEY, "wrong-secret"], ids=["with access", "without access"])
def test_workers_write_to_a_url_with_their_own_credentials(s3, prefix, two_processes, monkeypatch, worker_secret):
    two_processes.run(configure_s3, fsspec.config.conf["s3"] | {"secret": worker_secret})
    frame, options = sl.planted(3000, 4).drop(columns="outlier"), {"method": "fullspace", "reference_rows": 100}
    expected, lazy_frame = sl.detect(frame, client=False, **options), dd.from_pandas(frame, npartitions=3)
    payloads, dump_payload, written_keys, pipe_file = [], dask_backend.serialize_task, [], type(s3)._pipe_file

    async def record_write(filesystem, key, *arguments, **keywords):
        written_keys.append(key)
        return await pipe_file(filesystem, key, *arguments, **keywords)

    def record_payload(*arguments, **keywords):
        payloads.append(dump_payload(*arguments, **keywords))
        return payloads[-1]

    monkeypatch.setattr(type(s3), "_pipe_file", record_write)
    monkeypatch.setattr(dask_backend, "serialize_task", record_payload)
    result = sl.detect(lazy_frame, client=two_processes, out=f"{prefix}/scores.zarr", **options)
    sl.detect(lazy_frame, client=False, **options).export_clean_data(f"{prefix}/clean.parquet", client=two_processes)
    assert all(key.endswith("/owner") for key in written_keys) == (worker_secret == SECRET_KEY)
    assert any(b"scores.zarr" in payload for payload in payloads)
    assert not any(SECRET_KEY.encode() in payload or ACCESS_KEY.encode() in payload for payload in payloads)
    np.testing.assert_array_equal(result.scores, expected.scores)
    np.testing.assert_array_equal(xr.open_zarr(f"{prefix}/scores.zarr")["flag"], expected.flags)
    np.testing.assert_array_equal(load_table(f"{prefix}/clean.parquet").values, expected.clean_data())
    assert {key.split("/")[2] for key in s3.find(prefix)} == {"scores.zarr", "clean.parquet"}


@pytest.mark.slow
def test_out_refuses_earlier_of_two_runs_to_one_url(s3, prefix):
    url, later_results = f"{prefix}/scores.zarr", []

    def run_again(progress):
        if progress.stage == "scoring rows" and not later_results:
            later_results.append(sl.detect(FRAME[::-1], "fullspace", out=url))

    replaced_result = sl.detect(FRAME, "fullspace", out=url)
    with pytest.raises(sl.InputError, match="Another run"):
        sl.detect(FRAME, "fullspace", reference_rows=50, out=url, progress=run_again)
    np.testing.assert_array_equal(xr.open_zarr(url)["score"], later_results[0].scores)
    assert {key.split("/")[2] for key in s3.find(prefix)} == {"scores.zarr"}
    with pytest.raises(sl.InputError, match="has been replaced"):
        replaced_result.scores.compute()


@pytest.mark.slow
def test_export_clean_data_replaces_a_remote_file_with_a_directory_but_not_the_reverse(s3, prefix, result):
    url = f"{prefix}/clean.parquet"
    lazy_result = sl.detect(dd.from_pandas(FRAME, npartitions=2), "fullspace")
    for exported_result, file_count in [(result, 1), (lazy_result, 3), (lazy_result, 3)]:
        exported_result.export_clean_data(url)
        assert len(s3.find(prefix)) == file_count
        np.testing.assert_array_equal(load_table(url).values, result.clean_data())
    with pytest.raises(sl.InputError, match="is a directory in its bucket"):
        result.export_clean_data(url)
    assert len(s3.find(prefix)) == 3
    np.testing.assert_array_equal(load_table(url).values, result.clean_data())


@pytest.mark.slow
def test_credentials_reach_no_result_report_or_error(s3, prefix, tmp_path):
    s3.pipe(f"{prefix}/a.csv", FRAME.to_csv(index=False).encode())
    signed_url = s3.sign(f"{prefix}/a.csv").replace("://", f"://user:{SECRET_KEY}@")
    result = sl.detect(signed_url, "fullspace")
    result.save(tmp_path / "run.nc")
    result.report(tmp_path / "report.html")
    texts = [repr((result, result.notes, result.files, sl.load(tmp_path / "run.nc").files))]
    texts += [path.read_text("latin-1") for path in tmp_path.iterdir()]
    for url in (signed_url.replace("a.csv", "b.csv"), f"s3://user:{SECRET_KEY}@bucket/a.zarr"):
        for keywords in ({"data": url}, {"data": FRAME, "out": url}):
            with pytest.raises(sl.InputError) as caught:
                sl.detect(**keywords)
            texts += traceback.format_exception(caught.value)
    assert ACCESS_KEY in signed_url and "a.csv" in texts[0]
    assert not [secret for secret in (ACCESS_KEY, SECRET_KEY, "Signature=") if secret in "".join(texts)]
