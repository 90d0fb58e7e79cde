"""Parquet, NetCDF and Zarr, which stay on disk when they are large."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.io.adapters import flattening
from subspace_lab.io.loading import load_table

from .storage_modes import select_storage_mode  # noqa: F401

ROW_COUNT = 240


@pytest.fixture
def frame():
    frame = sl.planted(ROW_COUNT, 4).assign(count=pd.array([None, *(np.arange(1, ROW_COUNT) % 9)], "Int32"))
    return frame.assign(
        time=pd.date_range("2024-01-01", periods=ROW_COUNT, freq="D"), site=["a", "b"] * (ROW_COUNT // 2)
    )


@pytest.fixture
def dataset():
    rng = np.random.default_rng(0)
    variables = {name: (("time", "station"), rng.random((ROW_COUNT, 3))) for name in "abc"}
    return xr.Dataset(
        variables, {"time": pd.date_range("2024-01-01", periods=ROW_COUNT, freq="h"), "station": [4, 5, 9]}
    )


def assert_tables_equal(table, expected, is_large):
    assert isinstance(table.values, np.ndarray) != is_large
    assert not is_large or table.values.numblocks[0] > 1
    assert (table.columns, table.ignored, table.group_names) == (
        expected.columns,
        expected.ignored,
        expected.group_names,
    )
    for name in ("values", "truth", "groups"):
        np.testing.assert_array_equal(getattr(table, name), getattr(expected, name))
    row_indices = np.arange(len(expected.values))
    assert table.layout.get_labels(row_indices).equals(expected.layout.get_labels(row_indices))


@pytest.mark.parametrize("frame_layout", ["columns", "index", "numbers only"])
def test_load_table_reads_parquet_like_a_frame(frame, is_large, frame_layout, tmp_path):
    frame = {"columns": frame, "index": frame.set_index("time"), "numbers only": frame.iloc[:, :4]}[frame_layout]
    by = None if frame_layout == "numbers only" else ["site", "time.season"]
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=20)
    assert_tables_equal(load_table(tmp_path / "a.parquet", by=by), load_table(frame, by=by), is_large)


def test_load_table_reads_a_partitioned_parquet_directory(frame, is_large, tmp_path):
    frame.to_parquet(tmp_path / "parts", partition_cols=["site"])
    expected = frame.sort_values("site", kind="stable")
    assert_tables_equal(load_table(tmp_path / "parts", by="site"), load_table(expected, by="site"), is_large)


def test_load_table_keeps_a_column_of_a_later_parquet_file(frame, is_large, tmp_path):
    frame[:100].drop(columns="count").to_parquet(tmp_path / "1.parquet", index=False)
    frame[100:].to_parquet(tmp_path / "2.parquet", index=False)
    frame.loc[:99, "count"] = None
    assert_tables_equal(load_table(tmp_path / "*.parquet"), load_table(frame), is_large)


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4", "zarr"])
def test_load_table_reads_a_gridded_file_like_a_dataset(dataset, is_large, file_format, tmp_path):
    path = tmp_path / ("a.zarr" if file_format == "zarr" else "a.nc")
    dataset.to_zarr(path, consolidated=False) if file_format == "zarr" else dataset.to_netcdf(path, format=file_format)
    assert_tables_equal(load_table(path, by="station"), load_table(dataset, by="station"), is_large)


def test_load_table_joins_netcdf_files_in_order_of_time(dataset, is_large, tmp_path):
    for name, start in (("jan", 0), ("feb", 80), ("mar", 160)):
        dataset.isel(time=slice(start, start + 80)).to_netcdf(tmp_path / f"{name}.nc")
    table = load_table(tmp_path / "*.nc")
    assert_tables_equal(table, load_table(dataset), is_large)
    assert len(table.files) == 3
    assert_tables_equal(load_table(sorted(tmp_path.iterdir())), load_table(dataset), is_large)


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
@pytest.mark.parametrize("unlimited_dims", [[], ["time"]])
def test_load_table_refuses_a_truncated_netcdf_file(dataset, file_format, unlimited_dims, tmp_path):
    path = tmp_path / "a.nc"
    dataset.to_netcdf(path, format=file_format, engine="netcdf4", unlimited_dims=unlimited_dims)
    assert len(load_table(path).values) == 3 * ROW_COUNT
    path.write_bytes(path.read_bytes()[: -2000 if "DATA" in file_format else -16])
    with pytest.raises(sl.InputError, match=r"cut off|complete"):
        load_table(path)


def test_load_table_reports_chunks_that_are_read_repeatedly(dataset, monkeypatch, tmp_path):
    dataset.chunk(time=-1, station=1).to_zarr(tmp_path / "a.zarr", consolidated=False)
    monkeypatch.setattr(blocks, "SMALL_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 720)
    assert "read 24 times" in load_table(tmp_path / "a.zarr").notes[0]
    assert load_table(tmp_path / "a.zarr", sample_dims=["station", "time"]).notes == ()
    monkeypatch.setattr(flattening, "_MAX_BYTES_READ", 1e5)
    with pytest.raises(sl.InputError, match="time=10"):
        load_table(tmp_path / "a.zarr")
    dataset.chunk(time=10).to_zarr(tmp_path / "advised.zarr", consolidated=False)
    assert load_table(tmp_path / "advised.zarr").notes == ()


def test_load_table_reads_a_group_with_non_calendar_times(dataset, tmp_path):
    dataset["time"] = ("time", np.arange(ROW_COUNT), {"units": "months since 1960-01-01"})
    dataset.to_netcdf(tmp_path / "a.nc", group="raw")
    with pytest.raises(sl.InputError, match=r"'/raw'.*group"):
        load_table(tmp_path / "a.nc")
    table = load_table(tmp_path / "a.nc", reading={"group": "raw"})
    assert table.columns == ("a", "b", "c")
    assert "kept as numbers" in table.notes[0]


@pytest.mark.slow
@pytest.mark.cluster
def test_detect_reads_large_files_on_workers(frame, dataset, monkeypatch, two_processes, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=50)
    dataset.to_netcdf(tmp_path / "a.nc")
    monkeypatch.setattr(blocks, "SMALL_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    for name, data in (("a.parquet", frame), ("a.nc", dataset)):
        scores = sl.detect(tmp_path / name, "fullspace", client=two_processes, reference_rows=100).scores
        np.testing.assert_array_equal(scores, sl.detect(data, "fullspace", reference_rows=100).scores)
