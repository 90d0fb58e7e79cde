"""Saving and loading results."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.pipeline import profile
from subspace_lab.results import storage
from tests.results.support import FAST_METHOD, ROW_COUNT, TIMES, save_and_load

INDEXES = {
    "zoned": TIMES.tz_localize("UTC").tz_convert("Europe/Berlin").rename("local time"),
    "with a gap": TIMES.insert(3, pd.NaT)[:ROW_COUNT].rename("time"),
    "old": pd.DatetimeIndex(np.datetime64("1500-01-01", "s") + np.arange(ROW_COUNT) * 86400, name="time"),
    "durations": pd.to_timedelta(np.arange(ROW_COUNT), "ms").rename("lag"),
    "several": pd.MultiIndex.from_product([["a", "b"], TIMES[: ROW_COUNT // 2]], names=["the site", "score"]),
    "calendar": xr.date_range("2000", periods=ROW_COUNT, calendar="360_day", use_cftime=True).rename("time"),
}
# References to the input, caches, and what only a loaded result has.
UNSTORED_FIELDS = ("table", "source", "scorer_cache", "cell_model_cache", "stored_diagnosis", "stored_rules")


def assert_fields_equal(actual, expected, attribute_path="result"):
    """Field by field, to detect a field that is not stored."""
    if isinstance(actual, sl.Result):
        assert_fields_equal(actual._data, expected._data)
    elif isinstance(actual, xr.Coordinates):
        xr.testing.assert_identical(actual.to_dataset(), expected.to_dataset())
    elif is_dataclass(actual):
        assert type(actual) is type(expected), attribute_path
        for item in fields(actual):
            if item.init and item.name not in UNSTORED_FIELDS:
                assert_fields_equal(
                    getattr(actual, item.name), getattr(expected, item.name), f"{attribute_path}.{item.name}"
                )
    elif isinstance(actual, dict):
        assert list(actual) == list(expected), attribute_path
        assert_fields_equal(list(actual.values()), list(expected.values()), attribute_path)
    elif isinstance(actual, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_fields_equal(actual_item, expected_item, attribute_path)
    elif hasattr(actual, "dtype"):
        np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), attribute_path, strict=True)
    else:
        assert actual == expected, attribute_path


def make_library_detector(name):
    if name == "pyod":
        return pytest.importorskip("pyod.models.knn").KNN(n_neighbors=7)
    if name == "forest":
        return IsolationForest(n_estimators=5, max_samples=0.5)
    return make_pipeline(StandardScaler(), LocalOutlierFactor(7))


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
def test_load_restores_every_field(result, frame, extension, tmp_path):
    loaded = save_and_load(result, tmp_path / f"run{extension}")
    assert_fields_equal(result, loaded)
    pd.testing.assert_frame_equal(loaded.top(), result.top(), check_index_type=False)
    assert str(loaded.explain("Zoë 4")) == str(result.explain("Zoë 4"))
    new_data = frame.assign(x0=frame["x0"] + 0.01).iloc[:, ::-1]
    xr.testing.assert_identical(loaded.score(new_data), result.score(new_data))
    assert_fields_equal(result, save_and_load(loaded, tmp_path / f"run{extension}"))


@pytest.mark.parametrize("method", ["auto", "refout", "fours", sl.Exhaustive(max_size=2)], ids=str)
def test_load_restores_method_details(grid, method, tmp_path):
    result = sl.detect(grid, method)
    loaded = save_and_load(result, tmp_path / "run.nc")
    assert_fields_equal(result, loaded)
    xr.testing.assert_identical(loaded.score(grid + 0.01), result.score(grid + 0.01))


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
@pytest.mark.parametrize("kind", INDEXES)
def test_load_restores_labels(kind, extension, tmp_path):
    result = sl.detect(sl.planted(ROW_COUNT, 3).set_axis(INDEXES[kind]), "fullspace")
    loaded, rows = save_and_load(result, tmp_path / f"run{extension}"), np.arange(ROW_COUNT)
    assert loaded._data.layout.get_labels(rows).equals(result._data.layout.get_labels(rows))
    assert loaded._data.layout.get_position(result._data.layout.get_labels(rows)[50]) == 50
    for table in ("a.csv", "a.xlsx", "a.parquet"):
        loaded.export(tmp_path / table)


def test_save_writes_plain_netcdf(result, tmp_path):
    result.save(tmp_path / "run.nc")
    with xr.open_dataset(tmp_path / "run.nc") as stored:
        np.testing.assert_array_equal(stored["score"], result.scores)
        assert (stored.format_version, stored.package_version, stored.seed) == (2, sl.__version__, 3)
        assert stored.method == repr(FAST_METHOD)


def test_load_needs_data_for_rows_outside_sample(frame, monkeypatch, tmp_path):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 50)
    result = sl.detect(frame, FAST_METHOD, search_rows=50, reference_rows=50)
    result = sl.Result(replace(result._data, top_rows=result._data.top_rows.take(np.arange(10))))
    loaded, rows = save_and_load(result, tmp_path / "run.nc"), np.arange(ROW_COUNT)
    pd.testing.assert_frame_equal(loaded.top(10), result.top(10), check_index_type=False)
    with pytest.raises(sl.InputError, match="data="):
        loaded.rows(rows)
    pd.testing.assert_frame_equal(
        sl.load(tmp_path / "run.nc", frame).rows(rows), result.rows(rows), check_index_type=False
    )
    for changed_frame in (frame[::-1], frame[1:]):
        with pytest.raises(sl.InputError, match="not what this result was made from"):
            sl.load(tmp_path / "run.nc", changed_frame)


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
def test_load_keeps_large_scores_lazy(grid, extension, monkeypatch, tmp_path):
    result = sl.detect(grid.chunk(lat=3), FAST_METHOD, out=tmp_path / "scores.zarr")
    monkeypatch.setattr(blocks, "SMALL_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    loaded = save_and_load(result, tmp_path / f"run{extension}")
    assert loaded.scores.chunks
    xr.testing.assert_identical(loaded.scores.compute(), result.scores.compute())
    pd.testing.assert_frame_equal(loaded.events(), result.events())
    for exported_result, name in ((result, "a.csv"), (loaded, "b.csv")):
        exported_result.export(tmp_path / name)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.parametrize("name", ["pyod", "forest", "pipeline"])
def test_load_rebuilds_library_detectors(frame, name, tmp_path):
    result = sl.detect(frame, "fullspace", model=make_library_detector(name))
    xr.testing.assert_identical(save_and_load(result, tmp_path / "run.nc").score(frame), result.score(frame))


def test_load_takes_unstorable_detector_as_model(frame, tmp_path):
    model = LocalOutlierFactor(7, metric=lambda actual, expected: abs(actual - expected).sum())
    result = sl.detect(frame[:30], "fullspace", model=model)
    loaded = save_and_load(result, tmp_path / "run.nc")
    xr.testing.assert_identical(loaded.scores, result.scores)
    with pytest.raises(sl.InputError, match="model="):
        loaded.score(frame[:5])
    xr.testing.assert_identical(sl.load(tmp_path / "run.nc", model=model).score(frame[:5]), result.score(frame[:5]))


def test_load_finds_unregistered_subclass(frame, tmp_path):
    @dataclass(frozen=True)
    class CustomMethod(sl.HiCS):
        pass

    assert save_and_load(sl.detect(frame, CustomMethod(top=2)), tmp_path / "run.nc").method == CustomMethod(top=2)


@pytest.mark.parametrize(
    "encoded_model",
    [
        {"estimator": ["collections", "OrderedDict"], "parameters": {}},
        {"estimator": ["sklearn.utils", "Bunch"], "parameters": {}},
        {"estimator": ["sklearn.pipeline", "Pipeline"], "parameters": {"steps": [], "memory": "cache"}},
        {"configured": "Unknown", "parameters": {}},
    ],
)
def test_load_rejects_untrusted_classes(result, encoded_model, tmp_path):
    result.save(tmp_path / "run.nc")
    with netCDF4.Dataset(tmp_path / "run.nc", "a") as file:
        file["detector"].settings = json.dumps(json.loads(file["detector"].settings) | {"model": encoded_model})
    with pytest.raises(sl.InputError, match=r"asks for|not defined here"):
        sl.load(tmp_path / "run.nc")


def test_load_rejects_other_files(result, monkeypatch, tmp_path):
    result.export(tmp_path / "scores.nc")
    monkeypatch.setattr(storage, "FORMAT_VERSION", 3)
    result.save(tmp_path / "newer.nc")
    monkeypatch.undo()
    (tmp_path / "cut.nc").write_bytes((tmp_path / "newer.nc").read_bytes()[:5000])
    for name, message in (
        ("scores", "not a saved result"),
        ("newer", "upgrade"),
        ("cut", "complete"),
        ("x", "no file"),
    ):
        with pytest.raises(sl.InputError, match=message):
            sl.load(tmp_path / f"{name}.nc")


@pytest.mark.parametrize("name", ["run.nc", "run.zarr"])
def test_save_keeps_old_file_on_failure(result, name, monkeypatch, tmp_path):
    def raise_disk_full(result):
        raise OSError(28, "No space left on device")

    result.save(tmp_path / name)
    monkeypatch.setattr(storage, "build_stored_result", raise_disk_full)
    with pytest.raises(sl.DiskFullError, match="No space"):
        result.with_threshold(99).save(tmp_path / name)
    assert sl.load(tmp_path / name).threshold == result.threshold
    assert [path.name for path in tmp_path.iterdir()] == [name]
