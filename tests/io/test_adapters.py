"""What becomes an attribute, a label or a missing value, for frames, arrays and xarray objects."""

import decimal

import dask.array
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.io.loading import load_table

ROW_COUNT = 30


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "player_id": rng.permutation(ROW_COUNT) * 7,
            "born": pd.Timestamp("1990") + pd.to_timedelta(rng.permutation(ROW_COUNT), "D"),
            "name": [f"Player {chr(65 + row_index)}" for row_index in range(ROW_COUNT)],
            "team": ["red", "blue"] * (ROW_COUNT // 2),
            "time": rng.integers(3000, size=ROW_COUNT),
            "lipid": rng.permutation(ROW_COUNT),
            "NO": rng.permutation(ROW_COUNT),
            "outlier": np.arange(ROW_COUNT) == 3,
        }
    )


def test_load_table_gives_every_excluded_column_a_reason(frame):
    table = load_table(frame)
    assert table.columns == ("time", "lipid", "NO")
    assert table.ignored == {
        "player_id": "identifier",
        "born": "date or time",
        "name": "row label",
        "team": "text",
        "outlier": "ground truth",
    }
    assert table.layout.get_position("Player C") == 2
    assert list(table.layout.coords["team"].values) == list(frame["team"])
    assert np.flatnonzero(table.truth).tolist() == [3]


def test_load_table_does_not_modify_the_frame(frame):
    frame["share"] = "5%"
    original_frame = frame.copy()
    load_table(frame, by="team")
    pd.testing.assert_frame_equal(frame, original_frame)


def test_load_table_keywords_override_inferred_roles(frame):
    table = load_table(frame, columns=["NO", "player_id", "outlier"], label=["team", "name"])
    assert table.columns == ("NO", "player_id", "outlier")
    assert table.ignored["lipid"] == "not in columns="
    assert table.layout.get_position(("blue", "Player B")) == 1
    assert load_table(frame, label="NO").columns == ("time", "lipid")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["goals"]}, "no 'goals'"),
        ({"columns": ["team"]}, "must hold numbers"),
        ({"columns": []}, "empty"),
        ({"label": "nick"}, "no 'nick'"),
        ({"by": "club"}, "no 'club'"),
        ({"by": "team.month"}, "no 'month'"),
        ({"truth": "team"}, "truth must mark"),
        ({"truth": [0, 1]}, "2 values"),
    ],
)
def test_load_table_rejects_invalid_keywords(frame, options, message):
    with pytest.raises(sl.InputError, match=message):
        load_table(frame, **options)


@pytest.mark.parametrize("name", ["detect", "submit", "cluster", "compare", "preview", "corr", "contrast"])
def test_public_functions_suggest_a_keyword_for_a_typo(frame, name):
    arguments = (frame, ["time", "NO"]) if name == "contrast" else (frame,)
    with pytest.raises(sl.InputError, match=rf"^{name} takes no lable=\. Did you mean label=\? It takes .*reading"):
        getattr(sl, name)(*arguments, lable="name")


@pytest.mark.parametrize("data", [None, 5, {"a": 1}, [[1, 2], [3]], [], pd.DataFrame(), np.array([["a", "b"]])])
def test_detect_rejects_non_tabular_input(data):
    with pytest.raises(sl.InputError):
        sl.detect(data, "fullspace")


def test_load_table_keeps_a_meaningful_index(frame):
    assert load_table(frame.set_index("player_id")).layout.get_index("player_id").equals(pd.Index(frame["player_id"]))
    assert list(load_table(frame[["time", "NO"]][5:]).layout.get_labels([0])) == [5]
    assert list(load_table(frame[5:]).layout.get_labels([0])) == ["Player F"]
    assert load_table(frame.set_index(["team", "name"]), by="team").group_names == ("blue", "red")


def test_load_table_labels_rows_by_station_and_time():
    times = pd.date_range("2024-01-31", periods=3, tz="Asia/Tokyo")
    frame = pd.DataFrame({"time": times.repeat(2), "station": ["a", "b"] * 3, "x": [1, 5, 2, 8, 3, 3]})
    table = load_table(frame, by="time.month")
    assert table.layout.get_position(("b", times[1])) == 3
    assert table.groups.tolist() == [0, 0, 1, 1, 1, 1]


def test_load_table_excludes_date_parts_and_counters():
    times = pd.date_range("2024-01-30", periods=ROW_COUNT, freq="7h")
    parts = {part: getattr(times, part) for part in ("year", "month", "day", "hour")}
    table = load_table(pd.DataFrame({"n": np.arange(ROW_COUNT) + 1, **parts, "x": np.arange(ROW_COUNT) % 7}))
    assert table.columns == ("x",)
    assert list(table.layout.get_index("date")) == list(times)


def test_load_table_does_not_exclude_a_measurement_by_name_alone():
    rng, row_count = np.random.default_rng(0), 300
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=row_count), "D")
    measured_columns = {
        "rain_to_date": rng.gamma(2, 10, row_count),
        "sales_to_date": rng.integers(500, 5000, row_count).cumsum(),
        "days_since_date": rng.normal(size=row_count),
        "offset_date": rng.normal(size=row_count),
        "sales_per_zip": rng.integers(10_000, 99_999, row_count),
        "accesses_per_id": rng.poisson(9, row_count),
        "accesses_by_id": rng.poisson(9, row_count),
    }
    date_columns = {
        "date": rng.integers(1, 32, row_count),
        "valid_to_date": days.strftime("%Y%m%d").astype(int),
        "order_date": rng.uniform(44_000, 45_000, row_count),
        "paid_date": rng.integers(44_000, 45_000, row_count) * (rng.random(row_count) < 0.5),
        "sensor_timestamp": np.arange(row_count) % 100 * 0.01,
    }
    identifier_columns = {
        "team_id": rng.integers(20, size=row_count),
        "batch_id": np.arange(row_count) // 37,
        "payment_id": rng.geometric(0.4, row_count),
        "ship_to_zip": rng.choice(rng.integers(10_000, 99_999, 30), row_count),
    }
    table = load_table(pd.DataFrame(measured_columns | date_columns | identifier_columns).rename_axis("row"))
    assert table.columns == tuple(measured_columns)
    assert table.ignored == dict.fromkeys(date_columns, "date or time") | dict.fromkeys(
        identifier_columns, "identifier"
    )
    assert load_table(pd.DataFrame(measured_columns).to_xarray().drop_vars("accesses_by_id")).ignored == {}


def test_load_table_numbers_duplicate_names_and_reports_duplicate_labels():
    frame = pd.DataFrame([["a", 1, 2, 3], ["a", 4, 6, 5], ["b", 7, 9, 9]], columns=["name", "x", "x", "x (2)"])
    table = load_table(frame, label="name")
    assert table.columns == ("x", "x (3)", "x (2)")
    assert table.values[1].tolist() == [4, 6, 5]
    with pytest.raises(sl.InputError, match="positions 0, 1"):
        table.layout.get_position("a")


def test_load_table_reads_every_numeric_dtype():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3], "Int64"),
            "boolean": pd.array([True, None, False], "boolean"),
            "arrow": pd.array([1.5, None, 3], "float32[pyarrow]"),
            "objects": np.array([1.234, None, 987], object),
            "mixed": np.array([1.234, "n/a", "2,5"], object),
            "decimals": [decimal.Decimal("1.234"), None, decimal.Decimal(987)],
            "sparse": pd.arrays.SparseArray([0, np.nan, 3.0]),
            "text": ["63%", None, "7.5%"],
            "words": ["TRUE", "", "false"],
        }
    )
    table = load_table(frame)
    assert table.columns == tuple(frame.columns)
    assert table.values[0].tolist() == [1, 1, 1.5, 1.234, 1.234, 1.234, 0, 63, 1]
    assert np.isnan(table.values[1]).all()
    assert table.values[2].tolist() == [3, 0, 3, 987, 2.5, 987, 3, 7.5, 0]


def test_load_table_gives_equal_values_for_every_container():
    values = np.random.default_rng(0).random((ROW_COUNT, 3))
    multiindex_frame = pd.DataFrame(values, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]))
    arrow_table = pa.table(list(values.T), names=list("abc"))
    for data in (
        values.tolist(),
        multiindex_frame,
        arrow_table,
        xr.DataArray(values),
        dask.array.from_array(values, (7, 2)),
    ):
        np.testing.assert_array_equal(load_table(data).values, values)
    assert np.shares_memory(load_table(values).values, values)
    assert np.isnan(load_table(np.ma.masked_greater(values, 0.5)).values).sum() == (values > 0.5).sum()


@pytest.fixture
def dataset():
    rng, grid_dims = np.random.default_rng(0), ("time", "station")
    return xr.Dataset(
        {
            "temp": (grid_dims, rng.random((ROW_COUNT, 2)), {"units": "K"}),
            "rain": (grid_dims[::-1], rng.integers(-1, 5, (2, ROW_COUNT)), {"_FillValue": -1}),
            "wind": ((*grid_dims, "height"), rng.random((ROW_COUNT, 2, 2))),
            "qc_temp": (grid_dims, rng.integers(4, size=(ROW_COUNT, 2))),
            "state": (grid_dims, rng.integers(4, size=(ROW_COUNT, 2)), {"flag_values": [0, 1, 2, 3]}),
            "edges": (("time", "side"), rng.random((ROW_COUNT, 2))),
            "altitude": ("station", [5.0, 80]),
            "version": 3.0,
        },
        {
            "time": ("time", pd.date_range("2024-01-20", periods=ROW_COUNT), {"bounds": "edges"}),
            "station": ["a", "b"],
            "height": [2, 10],
        },
    )


def test_load_table_selects_the_measured_variables_of_a_dataset(dataset):
    table = load_table(dataset, by=["station", "time.month"])
    assert table.columns == ("temp", "rain", "wind[height=2]", "wind[height=10]")
    assert set(table.ignored) == {"qc_temp", "state", "edges", "altitude", "version"}
    assert table.units == {"temp": "K"}
    rain = dataset["rain"].T.where(lambda rain: rain >= 0)
    np.testing.assert_array_equal(table.layout.wrap(table.values[:, 1], "rain"), rain)
    row_index = table.layout.get_position(("2024-02-03", "b"))
    assert table.values[row_index, 3] == dataset["wind"].sel(time="2024-02-03", station="b", height=10)
    assert table.group_names[table.groups[row_index]] == "b, 2"


def test_load_table_sample_dims_define_the_rows(dataset):
    table = load_table(dataset[["temp", "rain"]], sample_dims="time")
    assert table.columns == ("temp[station=a]", "temp[station=b]", "rain[station=a]", "rain[station=b]")
    reordered_table = load_table(dataset, sample_dims="time", columns=table.columns[::-1])
    np.testing.assert_array_equal(reordered_table.values, table.values[:, ::-1])


@pytest.mark.parametrize("chunks", [{"time": 7}, {"station": 1, "time": 11, "height": 1}])
def test_load_table_keeps_chunked_data_lazy(dataset, chunks):
    def fail_on_compute(*args, **kwargs):
        raise AssertionError("the data was computed")

    with dask.config.set(scheduler=fail_on_compute):
        table = load_table(dataset.chunk(chunks), by="station")
    expected = load_table(dataset, by="station")
    np.testing.assert_array_equal(table.values.compute(), expected.values)
    np.testing.assert_array_equal(table.groups.compute(), expected.groups)
