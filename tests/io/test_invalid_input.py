"""Input that is easy to get wrong silently, and errors that must name the real cause."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.io.loading import load_table

ROW_COUNT = 120
ROW_INDICES = np.arange(ROW_COUNT)
SHUFFLED_INDICES = np.random.default_rng(1).permutation(ROW_COUNT)


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(np.random.default_rng(0).uniform(size=(ROW_COUNT, 3)), columns=list("abc"))


@pytest.fixture(scope="module")
def result(frame):
    return sl.detect(frame)


def test_load_table_aligns_a_truth_series(frame):
    truth, names = pd.Series(ROW_INDICES == 7), [f"n{index}" for index in ROW_INDICES]
    assert load_table(frame.iloc[SHUFFLED_INDICES], truth=truth).truth.tolist() == (SHUFFLED_INDICES == 7).tolist()
    for data in (frame.assign(name=names), frame.set_axis(names).to_xarray()):
        assert load_table(data, truth=truth.set_axis(names)[::-1]).truth.tolist() == truth.tolist()
    with pytest.raises(sl.InputError, match="index of truth"):
        load_table(frame.set_axis(ROW_INDICES + 1), truth=truth)


def test_score_flags_a_change_in_a_constant_column(frame, tmp_path):
    fitted = frame.assign(k=0.1, other=3)
    sl.detect(fitted).save(tmp_path / "run.nc")
    result, new_rows = sl.load(tmp_path / "run.nc"), frame[:5].assign(k=[1e6, 0.1, np.float32(0.1), np.nan, -9999])
    scores = result.score(new_rows)
    assert scores[0] > result.threshold
    np.testing.assert_array_equal(scores[1:], result.score(frame[1:5]))
    assert "constant when fitted: k (1)" in scores.notes[-1]
    assert sl.SubspaceOutlierDetector().fit(fitted).predict(fitted[:2].assign(k=1e6)).tolist() == [-1, -1]
    chunked_array = dask.array.from_array(fitted.assign(k=ROW_INDICES % 2 + 0.1).to_numpy(), (50, -1))
    assert "3 (60)" in sl.detect(fitted.to_numpy()).score(chunked_array).notes[-1]


def test_detect_notes_that_small_groups_are_pooled(frame):
    assert "compared with all rows" in sl.detect(frame.assign(site=ROW_INDICES < 20), by="site").notes[0]


@pytest.mark.parametrize(
    "column",
    [
        pd.to_timedelta(SHUFFLED_INDICES * 17, "s"),
        [f"{index * 17 // 60}:{index * 17 % 60:02}" for index in SHUFFLED_INDICES],
    ],
)
def test_load_table_converts_durations_to_seconds(frame, column):
    table = load_table(frame.assign(took=column))
    np.testing.assert_array_equal(table.values[:, 3], SHUFFLED_INDICES * 17)
    assert table.units == {"took": "s"}
    assert load_table(frame.assign(took=column).iloc[SHUFFLED_INDICES.argsort()[:2]], columns="took").values[1, 0] == 17


def test_load_table_converts_durations_in_a_large_parquet_file(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "SMALL_BYTES", 0)
    frame.assign(took=pd.to_timedelta(SHUFFLED_INDICES, "s")).to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(load_table(tmp_path / "t.parquet").values[:, 3], SHUFFLED_INDICES)


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ({"lag": pd.to_timedelta(ROW_INDICES, "s")}, ["lag"]),
        ({"start": [f"{index // 6}:{index % 6}0" for index in SHUFFLED_INDICES]}, ["start"]),
        (
            {
                "comment": [f"free text {index}" for index in ROW_INDICES],
                "sample": [f"S{index}" for index in ROW_INDICES],
            },
            ["sample"],
        ),
        (
            {"player": [f"p{index % 40}" for index in ROW_INDICES], "season": ROW_INDICES // 40 + 2010},
            ["player", "season"],
        ),
        (
            {
                "player": [f"p{index % 40}" for index in ROW_INDICES],
                "Season": [f"2{index // 40}/x" for index in ROW_INDICES],
            },
            ["player", "Season"],
        ),
        ({"customerNumber": SHUFFLED_INDICES * 7}, ["customerNumber"]),
        ({"phone": [f"0171{index * 7919:07}" for index in SHUFFLED_INDICES]}, ["phone"]),
        ({"ts": 1_700_000_000 + np.cumsum(SHUFFLED_INDICES + 1)}, ["ts"]),
        ({"well": [f"{index % 12 + 1}E" for index in SHUFFLED_INDICES]}, ["row"]),
    ],
)
def test_load_table_excludes_label_columns(frame, columns, labels, tmp_path):
    data = frame.assign(**columns)
    data.to_csv(tmp_path / "t.csv", index=False)
    for table in map(load_table, (data, tmp_path / "t.csv")):
        assert table.columns == tuple("abc")
        assert table.layout.get_labels(ROW_INDICES).names == labels


def test_load_table_keeps_measurements_that_resemble_labels(frame):
    extra_columns = {
        "ts": 280 + ROW_INDICES / 7,
        "volts": [f"{index}V" for index in SHUFFLED_INDICES],
        "wind": [f"{index:03}" for index in SHUFFLED_INDICES],
    }
    assert load_table(frame.assign(**extra_columns, year=SHUFFLED_INDICES % 9 + 2000)).columns == (
        *"abc",
        *extra_columns,
        "year",
    )


def test_detect_treats_minus_6999_as_missing(frame):
    assert "-6999 counts as missing" in sl.detect(frame.assign(t=frame.a.where(ROW_INDICES > 5, -6999))).notes[0]


def test_score_treats_a_series_as_one_row(frame, result):
    np.testing.assert_array_equal(result.score(frame.assign(name="x").iloc[7]), result.score(frame[7:8]))


def test_score_accepts_either_spelling_of_degrees(frame):
    fitted, new_rows = frame.to_xarray(), frame.to_xarray()
    fitted["a"].attrs["units"], new_rows["a"].attrs["units"] = "degC", "°C"
    assert len(sl.detect(fitted).score(new_rows)) == ROW_COUNT


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference_rows": 2}, "at least 25"),
        ({"scale": "none"}, "'minmax', 'robust' or None"),
        ({"method": "lof"}, "pass it as model="),
        ({"method": sl.LOF()}, "pass it as model="),
        ({"missing": True}, "missing takes codes"),
        ({"contamination": 0.1}, "mean share="),
        ({"sep": ";"}, "mean reading={'sep'"),
        ({"by": pd.Series(ROW_INDICES < 60)}, "names, not values"),
        ({"label": pd.Series(ROW_INDICES)}, "names, not values"),
    ],
)
def test_detect_names_the_remedy_for_an_invalid_keyword(frame, keywords, message):
    with pytest.raises(sl.InputError, match=message):
        sl.detect(frame, **keywords)


@pytest.mark.parametrize(
    ("valid_cell", "invalid_cell", "message"),
    [("63%", "0.63", "units are mixed: most cells are in %"), ("0.5", "<0.01", "a limit")],
)
def test_load_table_names_the_cause_of_an_invalid_cell(frame, valid_cell, invalid_cell, message):
    with pytest.raises(sl.InputError, match=message) as error:
        load_table(frame.assign(p=np.where(ROW_INDICES % 20, valid_cell, invalid_cell)))
    assert "na_values" not in str(error.value)


def test_result_misuse_raises_an_error_that_names_the_cause(frame, result):
    with pytest.raises(sl.InputError, match="fitted on named columns"):
        result.score(frame.to_numpy())
    with pytest.raises(sl.InputError, match="found no subspaces"):
        sl.cluster(frame, "dbscan", subspaces=result)
    with pytest.raises(sl.InputError, match=r"^7 is repeated"):
        load_table(frame.set_axis(ROW_INDICES % 60)).layout.get_position(np.int64(7))


@pytest.mark.parametrize("name", ["scores.nc", "scores.zarr"])
def test_export_to_netcdf_and_zarr_keeps_the_truth(frame, tmp_path, name):
    result = sl.detect(frame.assign(outlier=ROW_INDICES == 7), out=tmp_path / "run.zarr")
    for _ in range(2):  # it may replace its own file
        result.export(tmp_path / name)
    for path in (name, "run.zarr"):
        with xr.open_dataset(tmp_path / path) as stored_dataset:
            assert np.flatnonzero(stored_dataset["truth"]).tolist() == [7]


def test_export_keeps_classes_that_are_no_truth(frame, tmp_path):
    data = frame.assign(**{"class": ROW_INDICES % 3 + 1})
    result = sl.detect(data)
    result.export(tmp_path / "t.csv")
    assert result.ignored == load_table(data.to_xarray()).ignored == {"class": "classes that do not mark outliers"}
    assert pd.read_csv(tmp_path / "t.csv")["class"].equals(data["class"])
