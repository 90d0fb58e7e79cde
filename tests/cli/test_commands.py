import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.cli import parser

ROW_COUNT = 150
COMMAND = [sys.executable, "-c", "from subspace_lab.cli.parser import main; main()"]


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = sl.planted(ROW_COUNT, 5, outliers=2)
    frame.assign(time=pd.date_range("2024", periods=ROW_COUNT, freq="h"), site=["a", "b"] * (ROW_COUNT // 2)).to_csv(
        "in.csv", index=False
    )

    def run_command(line, *extra_arguments, status=0):
        assert parser.run([*line.split(), *extra_arguments]) == status
        out, error_text = capsys.readouterr()
        return error_text if status else out

    return run_command


def test_detect_forwards_every_keyword(run_command):
    run_command(
        "detect in.csv --method HiCS --model db --set alpha=0.2 --set test=welch --set model.k=7 --columns x0,x1 "
        "--columns x3 --by site --label time --truth outlier --missing -5 --reading sep=, --scale none --seed 4 "
        "--share 0.1 --search-rows 100 --reference-rows 60 --checkpoint kept --quiet --save run.nc"
    )
    expected = sl.detect(
        "in.csv", sl.HiCS(alpha=0.2, test="welch"), model=sl.DB(k=7), columns=["x0", "x1", "x3"], by="site",
        missing=-5, scale=None, seed=4, share=0.1, search_rows=100, reference_rows=60,
    )  # fmt: skip
    saved = sl.load("run.nc")
    xr.testing.assert_identical(saved.to_dataset(), expected.to_dataset())
    np.testing.assert_array_equal(saved._data.fitted_state.sentinels, expected._data.fitted_state.sentinels)


def test_detect_prints_and_writes_outputs(run_command, tmp_path):
    result = sl.detect("in.csv")
    first = str(result.top(1).index[0])
    out = run_command("detect in.csv --top 3 --out out.csv --report page.html --events events.csv --explain", first)
    assert f"Auto: {ROW_COUNT} rows, 6 attributes, {int(result.flags.sum())} flagged" in out
    assert "(ground truth): outlier" in out
    assert f"{first}  {float(result.scores.max()):.3f}" in " ".join(out.split("\n")).replace("   ", "  ")
    assert str(result.explain(first)) in out
    np.testing.assert_allclose(pd.read_csv("out.csv")["score"], result.scores)
    assert len(pd.read_csv("events.csv")) == len(result.events())
    assert "<html" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_show_and_score_use_saved_result(run_command):
    printed = run_command("detect in.csv --method hics --save run.zarr --out scores.zarr")
    assert run_command("show run.zarr") == printed
    pd.read_csv("in.csv")[::-3].iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "50 rows" in run_command("score run.zarr new.csv --out new.parquet")
    written = pd.read_parquet("new.parquet")
    np.testing.assert_array_equal(written["score"], sl.load("run.zarr").score("new.csv"))
    np.testing.assert_allclose(written["x1"], pd.read_csv("new.csv")["x1"])
    np.testing.assert_array_equal(xr.load_dataset("scores.zarr")["score"], sl.load("run.zarr").scores)


def test_score_reports_missing_values_and_writes_zarr(run_command, monkeypatch):
    run_command("detect in.csv --method fullspace --save run.nc")
    new = pd.read_csv("in.csv")[:4]
    new.loc[0, "x0"], new.loc[1, "x1"] = -9999, np.inf
    new.to_csv("new.csv", index=False)
    fitted = sl.load("run.nc")
    expected = fitted.score("new.csv")
    monkeypatch.delattr("subspace_lab.pipeline.sink.MemorySink.__init__")
    out = run_command("score run.nc new.csv --out new.zarr")
    assert "-9999 counts as missing in 'x0'." in out
    assert "Infinite values count as missing: x1 (1)." in out
    stored = xr.load_dataset("new.zarr")
    np.testing.assert_array_equal(stored["score"], expected)
    np.testing.assert_array_equal(stored["flag"], expected > fitted.threshold)


def test_explain_parses_multi_level_labels(run_command):
    assert "2024-01-01 01:00" in run_command("detect in.csv --top 0 --label site,time --explain", "b, 2024-01-01 01:00")


def test_detect_runs_on_scheduler(run_command, two_processes):
    on_cluster = run_command("detect in.csv --method hics --scheduler", two_processes.scheduler.address)
    assert on_cluster == run_command("detect in.csv --method hics")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("detect absent.csv", "no file"),
        ("detect in.csv --method magic", "hics"),
        ("detect in.csv --method hics --set alpha=2", "alpha must be"),
        ("detect in.csv --method hics --set k=few", "whole number"),
        ("detect in.csv --method hics --set beta=2", "iterations, alpha"),
        ("detect in.csv --set k", "KEY=VALUE"),
        ("detect in.csv --top -1", "--top"),
        ("detect in.csv --colour red", "unrecognized"),
        ("detect in.csv --columns x9", "no 'x9'"),
        ("detect in.csv --missing none --missing x0=1", "either"),
        ("detect in.csv --reading sep=;;", "sep"),
        ("detect in.csv --out ./in.csv", "replace the input"),
        ("detect in.csv --out a.json", "must end"),
        ("detect in.csv --out a.nc --save a.nc", "different file"),
        ("detect in.csv --out a.csv --report no/page.html", "no directory"),
        ("show in.csv", "saved result"),
        ("lab absent.csv", "no file"),
    ],
)
def test_run_reports_bad_input_in_one_line(run_command, line, message, tmp_path):
    error_text = run_command(line, status=2)
    assert message in error_text
    assert error_text.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.slow
def test_demo_finds_planted_outliers(run_command):
    found, _, _, planted, *_ = run_command("demo").splitlines()[-1].split()
    assert int(found) >= 0.8 * int(planted) > 0


def test_methods_lists_every_parameter(run_command):
    out = run_command("methods")
    for name, kind in (sl.methods() | sl.outlier_models()).items():
        assert f" {name.lower()}: " in out
        assert all(f"    {parameter}=" in out for parameter in kind.get_parameter_specs())


@pytest.mark.slow
def test_lab_url_redirects_to_file(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "é&.csv").touch()
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        port = free_socket.getsockname()[1]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=secret"]
    jupyter_directories = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "RUNTIME")}
    command = [*COMMAND, "lab", "a b/é&.csv", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | jupyter_directories, stderr=subprocess.PIPE, text=True
    ) as lab:
        try:
            printed = next(line for line in lab.stderr if "http://127.0.0.1" in line).split()[-1]
            for _ in range(600):  # it prints before it listens
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            with build_opener(ProxyHandler({})).open(printed.replace("...", "secret"), timeout=60) as page:
                final_url = urlsplit(page.url)
        finally:
            lab.kill()
    assert final_url.path == "/lab"
    assert parse_qs(final_url.query)["subspace-lab"] == ["a b/é&.csv"]


def test_help_imports_nothing_heavy():
    code = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); "
        "from subspace_lab.cli.parser import run; run(['-h'])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "detect" in printed
    assert not {"numpy", "pandas", "numba"} & set(printed)


@pytest.mark.slow
def test_detect_prints_names_without_control_characters(run_command):
    pd.read_csv("in.csv").assign(name=[f"Zoë\x1b[2J{index}" for index in range(ROW_COUNT)]).to_csv(
        "names.csv", index=False
    )
    command = [
        *COMMAND,
        "detect",
        "names.csv",
        "--method=fullspace",
    ]
    process = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
    assert rb"Zo\xeb [2J" in process.stdout


def test_missing_accepts_negative_sentinels(run_command):
    pd.read_csv("in.csv").assign(x0=lambda frame: frame.x0.mask(frame.index < 3, -2)).to_csv("in.csv", index=False)
    assert "-2 counts as missing" in run_command("detect in.csv --missing -1,-2")


def test_events_run_along_numeric_label(run_command):
    assert "--along" in run_command("demo --events", status=2)
    assert " events" in run_command("demo --events --along row")
