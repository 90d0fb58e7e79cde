"""Workers write the cells and the cleaned copy of chunked data: arrays as Zarr, and tables as Parquet parts."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.io.replacement.frames import replace_levels
from tests.support.file_access import hide_directory, read_all_files, record_result_sizes

pytestmark = pytest.mark.slow

ROW_COUNT = 24_000  # more than the sample
WRONG_ROWS = [5, 11_111, 23_999]
OPTIONS = {"client": False, "search_rows": 1000, "reference_rows": 1000}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200_000)
    monkeypatch.setattr(blocks, "SMALL_BYTES", 10_000)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    length = rng.uniform(1, 9, ROW_COUNT).round(3)
    columns = {
        "length": length,
        "mass": (3 * length + rng.normal(0, 0.05, ROW_COUNT)).round(3),
        "count": np.rint(100 * length + rng.normal(0, 2, ROW_COUNT)).astype(int),
        "size": np.where(length > 5, "large", "small"),
        "comment": [f"remark {index}" if index % 3 else "none given" for index in range(ROW_COUNT)],
    }
    frame = pd.DataFrame(columns)
    frame.loc[WRONG_ROWS, "count"] += 5000
    frame.loc[frame["length"].idxmax(), "size"] = "small"
    return frame


@pytest.fixture(scope="module")
def dataset(frame):
    variables = {name: (("day", "site"), frame[name].to_numpy().reshape(-1, 4)) for name in ("length", "mass", "count")}
    dataset = xr.Dataset(variables, {"site": list("abcd")}, {"title": "survey"}).assign(altitude=("site", [1, 2, 3, 4]))
    dataset["mass"].encoding = {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -32768}
    return dataset


def detect_lazily(frame, source, directory):
    options = {"columns": ["length", "mass", "count", "size"], **OPTIONS}
    if source == "dask":
        return sl.detect(dd.from_pandas(frame, npartitions=5), **options)
    if source == "parquet":
        frame.to_parquet(directory / "in.parquet", row_group_size=1700)
    else:
        frame.to_csv(directory / "in.csv", index=False)
    return sl.detect(directory / f"in.{source}", **options)


@pytest.mark.parametrize(("source", "fill"), [("dask", "predicted"), ("parquet", None), ("csv", "predicted")])
def test_export_clean_data_writes_parquet_parts_on_workers(source, fill, frame, two_processes, monkeypatch, tmp_path):
    expected = sl.detect(frame, columns=["length", "mass", "count", "size"], **OPTIONS).clean_data(fill)
    assert expected["count"][WRONG_ROWS].fillna(0).max() < 1000
    result, result_sizes = detect_lazily(frame, source, tmp_path), record_result_sizes(monkeypatch)
    result.export_clean_data(tmp_path / "clean.parquet", fill, client=two_processes)
    assert len(list((tmp_path / "clean.parquet").glob("*.parquet"))) > 3
    assert max(result_sizes) < 1000
    cleaned = pd.read_parquet(tmp_path / "clean.parquet")
    assert list(cleaned) == list(frame)
    for name in ("length", "mass", "count"):
        # A text file has no integer type, so its predictions are not rounded.
        tolerance = 0.5 if (source, name) == ("csv", "count") else 1e-9
        np.testing.assert_allclose(cleaned[name], expected[name].astype(float), rtol=0, atol=tolerance)
    for name in ("size", "comment"):
        assert cleaned[name].fillna("").tolist() == expected[name].fillna("").tolist()


@pytest.mark.parametrize("is_shared", [True, False])
def test_export_clean_data_writes_zarr_whether_or_not_workers_see_it(
    is_shared, dataset, two_processes, monkeypatch, tmp_path
):
    options = {"columns": ["length", "mass", "count"], "sample_dims": ("day", "site"), **OPTIONS}
    sl.detect(dataset, **options).export_clean_data(tmp_path / "expected.zarr", "predicted")
    if not is_shared:
        two_processes.run(hide_directory, tmp_path)
    result = sl.detect(dataset.chunk(day=(1000, 2500, 700, 1800)), **options)
    result_sizes = record_result_sizes(monkeypatch)
    result.export_clean_data(tmp_path / "clean.zarr", "predicted", client=two_processes)
    cleaned = xr.load_dataset(tmp_path / "clean.zarr")
    xr.testing.assert_identical(cleaned, xr.load_dataset(tmp_path / "expected.zarr"))
    assert cleaned["count"].max() < 1000 and cleaned["mass"].encoding["dtype"] == np.int16
    assert (max(result_sizes) < 1000) == is_shared
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean.zarr", "expected.zarr"]


def test_export_writes_cells_of_chunked_data_on_workers(dataset, two_processes, monkeypatch, tmp_path):
    options = {"columns": ["length", "mass", "count"], "sample_dims": ("day", "site"), **OPTIONS}
    sl.detect(dataset, **options).export(tmp_path / "expected.zarr")
    result = sl.detect(dataset.chunk(day=1700), out=tmp_path / "scores.zarr", **options)
    result_sizes = record_result_sizes(monkeypatch)
    result.export(tmp_path / "cells.zarr", client=two_processes)
    exported = xr.load_dataset(tmp_path / "cells.zarr")
    xr.testing.assert_identical(exported, xr.load_dataset(tmp_path / "expected.zarr"))
    assert exported["cell_flag"].sel(attribute="count").to_numpy().ravel()[WRONG_ROWS].all()
    assert max(result_sizes) < 1000


def test_export_clean_data_succeeds_if_workers_cannot_read_the_scores(frame, two_processes, tmp_path):
    values = frame[["length", "mass", "count"]].to_numpy()
    result = sl.detect(da.from_array(values, (5000, 2)), out=tmp_path / "scores.zarr", **OPTIONS)
    two_processes.run(hide_directory, tmp_path)
    result.export_clean_data(tmp_path / "clean.zarr", client=two_processes)
    cleaned = xr.load_dataset(tmp_path / "clean.zarr")["values"].to_numpy()
    np.testing.assert_array_equal(cleaned, sl.detect(values, **OPTIONS).clean_data())
    assert np.isnan(cleaned[WRONG_ROWS, 2]).all()


def test_export_clean_data_replaces_parquet_as_a_whole_or_not_at_all(frame, tmp_path):
    def add_note(partition):
        return partition.assign(note=pd.Series(1 if partition.index[0] == 0 else "text", partition.index, object))

    target, lazy_frame = tmp_path / "clean.parquet", dd.from_pandas(frame[:3000], npartitions=3)
    result = sl.detect(lazy_frame, **OPTIONS)
    frame[:5].to_parquet(target)
    for _ in range(2):  # a file, and then the parts of an earlier export
        result.export_clean_data(target)
    earlier_files = read_all_files(tmp_path)
    mixed_frame = lazy_frame.map_partitions(add_note)
    with pytest.raises(sl.InputError, match="'note' holds int64 in its first rows"):
        sl.detect(mixed_frame, columns=["length", "mass"], **OPTIONS).export_clean_data(target)
    assert read_all_files(tmp_path) == earlier_files and list(tmp_path.iterdir()) == [target]
    (target / "notes.txt").write_text("mine")
    with pytest.raises(sl.InputError, match="other than an earlier result"):
        result.export_clean_data(target)
    (target / "notes.txt").unlink()
    sl.detect(frame[:100], **OPTIONS).export_clean_data(target)
    assert target.is_file() and len(pd.read_parquet(target)) == 100


@pytest.mark.parametrize(
    ("column", "levels", "expected"),
    [
        (pd.Series([True, True]), ("False", "True"), False),
        (pd.Series([7, 7], dtype="category"), ("3", "7"), 3),
        (pd.Series([7, 7]), ("3", "7"), 3),
    ],
)
def test_replace_levels_types_a_level_that_the_block_lacks(column, levels, expected):
    replaced = replace_levels(column, np.array([True, False]), np.array([0.0]), levels)
    assert replaced.tolist() == [expected, column[1]]


@pytest.mark.parametrize("value", [7.5, 7, np.datetime64("2020-03-01", "ns")])
def test_export_clean_data_writes_lazy_scalars(dataset, value, tmp_path):
    scalar = ((), da.from_array(np.asarray(value)))
    lazy_dataset = dataset.isel(day=slice(200)).chunk(day=80).assign(total=scalar).assign_coords(origin=scalar)
    sl.detect(lazy_dataset, columns=["length", "mass"], **OPTIONS).export_clean_data(tmp_path / "clean.zarr")
    written = xr.open_zarr(tmp_path / "clean.zarr")
    assert written["total"].to_numpy() == value
    assert written["origin"].to_numpy() == value
