"""Exporting scores."""

import csv
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.pipeline import profile
from tests.results.support import FAST_METHOD, ROW_COUNT

READERS = {
    ".csv": pd.read_csv,
    ".tsv": lambda path: pd.read_csv(path, sep="\t"),
    ".xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    ".parquet": pd.read_parquet,
}


def test_export_rejects_modified_data(monkeypatch, tmp_path):
    values = np.random.default_rng(0).random((ROW_COUNT, 3))
    original, fully_sampled = values.copy(), sl.detect(values, "fullspace")
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 50)
    sampled = sl.detect(values, "fullspace", search_rows=50, reference_rows=50)
    sampled = sl.Result(replace(sampled._data, top_rows=sampled._data.top_rows.take(np.arange(10))))
    sampled.export(tmp_path / "before.parquet")
    values[:] = 0
    fully_sampled.export(tmp_path / "after.parquet")
    for name in ("before", "after"):
        np.testing.assert_array_equal(pd.read_parquet(tmp_path / f"{name}.parquet").iloc[:, -3:], original)
    with pytest.raises(sl.InputError, match="changed since the run"):
        sampled.export(tmp_path / "mixed.csv")
    with pytest.raises(sl.InputError, match="changed since the run"):
        sampled.rows(np.arange(ROW_COUNT))


@pytest.mark.parametrize("extension", READERS)
def test_export_writes_original_rows(result, frame, extension, tmp_path):
    result.export(tmp_path / f"out{extension}")
    table = READERS[extension](tmp_path / f"out{extension}")
    own_columns = ["score", "flag", "attributes", "suspect", "predicted", "explanation", "truth"]
    assert list(table.columns) == ["player name", "club/team", *own_columns, *result.columns]
    assert list(table["player name"]) == list(frame["player name"])
    np.testing.assert_allclose(table["score"], result.scores)
    np.testing.assert_array_equal(table["flag"], result.flags)
    np.testing.assert_allclose(table["x2"], frame["x2"].replace(-9999, np.nan))
    assert table["attributes"][table["score"].idxmax()] == ", ".join(result.top(1)["attributes"].iloc[0])


@pytest.mark.parametrize("extension", [".nc", ".zarr", ".parquet"])
def test_export_keeps_grid_coordinates(grid, extension, tmp_path):
    result = sl.detect(grid, FAST_METHOD)
    result.export(path := tmp_path / f"out{extension}")
    if extension == ".parquet":
        stored = pd.read_parquet(path).set_index(["lat", "time"]).to_xarray()
    else:
        stored = xr.load_dataset(path)
        assert stored["lat"].units == "degrees_north"
    np.testing.assert_array_equal(stored["score"], result.scores)
    np.testing.assert_array_equal(stored["depth"].transpose("time", "lat"), grid["depth"])
    np.testing.assert_array_equal(stored["time"], grid["time"])
    assert np.isnan(stored["score"][0, 7])


def test_export_keeps_formulas_as_text(tmp_path):
    names = ["=1+1", "+49 30", "-x", "@sum", "{=A1}", "http://a.example", *(f"row {index}" for index in range(24))]
    frame = (-sl.planted(30, 3, outliers=1).iloc[:, :3]).set_axis(["=A2", "score", "flag"], axis=1).assign(name=names)
    result = sl.detect(frame, "fullspace", columns=["=A2", "score", "flag"])
    result.export(tmp_path / "a.xlsx")
    result.export(tmp_path / "a.csv")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.value for cell in sheet["A"][1:]] == names
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert header[:4] + header[7:] == ["name", "score", "flag", "attributes", "'=A2", "score (value)", "flag (value)"]
    assert [row[0] for row in rows[:4]] == ["'" + name for name in names[:4]]
    assert rows[0][3].startswith("'=A2")
    assert float(rows[0][7]) == frame["=A2"][0] < 0


LONG_IDS = [1745102938475610001 + 7 * index for index in range(40)]
IDENTIFIERS = {
    "int64": LONG_IDS,
    "nullable": pd.array([*LONG_IDS[:-1], None], "Int64"),
    "beyond 64 bits": [identifier * 10**12 + 1 for identifier in LONG_IDS],
    "markup": [f"<r>00{index}</r>" for index in range(40)],
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_export_keeps_identifiers_exact(kind, tmp_path):
    result = sl.detect(sl.planted(40, 3, outliers=1).assign(order_id=IDENTIFIERS[kind]), "fullspace", label="order_id")
    readers = {
        ".csv": lambda path: pd.read_csv(path, dtype=str),
        ".xlsx": lambda path: pd.read_excel(path, engine="openpyxl", dtype=str),
        ".parquet": lambda path: pd.read_parquet(path, dtype_backend="pyarrow"),
        ".nc": xr.load_dataset,
        ".zarr": xr.load_dataset,
    }
    for extension, read_file in readers.items():
        result.export(path := tmp_path / f"out{extension}")
        assert list(map(str, read_file(path)["order_id"].values[:-1])) == list(map(str, IDENTIFIERS[kind][:-1]))


def test_export_marks_csv_as_utf8(result, tmp_path):
    result.export(tmp_path / "out.csv")
    content = (tmp_path / "out.csv").read_bytes()
    assert content.startswith(b'\xef\xbb\xbf"player name"')
    assert "Zoë 4".encode() in content


def test_gridded_export_holds_only_labels_of_table(frame, tmp_path):
    private_frame = frame.assign(diagnosis=["flu", "none", "cold"] * (ROW_COUNT // 3))
    result = sl.detect(private_frame, "fullspace", by="club/team", out=tmp_path / "out.zarr")
    result.export(tmp_path / "out.nc")
    for name in ("out.nc", "out.zarr"):
        dataset = xr.load_dataset(tmp_path / name)
        assert set(dataset.coords) - {"attribute"} == {"player_name", "club_team"}
        assert "diagnosis" not in dataset.variables


@pytest.mark.slow
def test_outputs_hold_no_unrequested_column(frame, tmp_path):
    private_frame = frame.assign(email=[f"secret{index}@example.org" for index in range(ROW_COUNT)])
    result = sl.detect(private_frame, "fullspace", columns=["x0", "x1"], label="player name")
    for write, name in (
        (result.export, "a.csv"),
        (result.export, "a.nc"),
        (result.save, "b.nc"),
        (result.report, "a.html"),
    ):
        write(tmp_path / name)
        assert b"secret7@" not in (tmp_path / name).read_bytes(), name
