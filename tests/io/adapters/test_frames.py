"""Quality flags, categoricals, long tables, identifiers and excluded columns of frames."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import subspace_lab as sl
from subspace_lab.io.loading import load_table, load_table_as_fitted

ROW_COUNT = 120
ROW_INDICES = np.arange(ROW_COUNT)
DAYS = pd.date_range("2024-01-01", periods=ROW_COUNT)
MEASUREMENTS = pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 2)), columns=["a", "b"])


def make_long_table(key_name, value_name):
    values = np.r_[100 + 30 * MEASUREMENTS["a"], 2 + 0.1 * MEASUREMENTS["b"]]
    values[ROW_COUNT + 7] = 95  # typical of the other parameter
    return pd.DataFrame({"time": DAYS.append(DAYS), key_name: np.repeat(["no2", "so2"], ROW_COUNT), value_name: values})


def test_load_table_excludes_quality_flags_unless_columns_names_them():
    frame = MEASUREMENTS.assign(a_QC=ROW_INDICES % 3, qc_b=np.where(ROW_INDICES % 50, "0", "M"))
    assert load_table(frame).columns == ("a", "b")
    assert load_table(frame).ignored["a_QC"] == "quality flag"
    assert load_table(frame, columns=["a", "a_QC"]).columns == ("a", "a_QC")


def test_load_table_excludes_categorical_columns():
    frame = MEASUREMENTS.assign(region=pd.Categorical(np.tile([11, 12, 900], ROW_COUNT // 3)))
    arrow_table = pa.Table.from_pandas(frame)
    for data in (frame, arrow_table, arrow_table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert load_table(data).ignored == {"region": "categorical"}
        assert load_table(data, by="region").group_names == ("11", "12", "900")
        assert load_table(data, columns=["region"]).values[:3, 0].tolist() == [11, 12, 900]


def test_load_table_joins_categorical_date_parts():
    frame = MEASUREMENTS.assign(**{part: pd.Categorical(getattr(DAYS, part)) for part in ("year", "month", "day")})
    assert list(load_table(frame).layout.get_index("date")) == list(DAYS)


@pytest.mark.parametrize(("key_name", "value_name"), [("parameter", "value"), ("Stoff", "Messwert")])
def test_detect_compares_a_long_table_within_its_parameter(key_name, value_name):
    frame = make_long_table(key_name, value_name)
    result = sl.detect(frame)
    assert result.ranking(1).tolist() == [ROW_COUNT + 7]
    np.testing.assert_array_equal(result.scores, sl.detect(frame, by=key_name).scores)
    assert load_table(frame, by=[]).groups is None
    new_table = load_table_as_fitted(frame[-1:], [value_name], {}, result._data.layout, result.ignored)
    assert new_table.group_names == ("so2",)


def test_score_compares_new_rows_of_a_long_table_within_their_parameter():
    frame = make_long_table("parameter", "value")
    result = sl.detect(frame.drop(index=ROW_COUNT + 7))
    assert result.score(frame.loc[[ROW_COUNT + 7]]).item() > result.threshold
    assert result.score(frame.loc[[ROW_COUNT + 7]].assign(parameter="no2")).item() < result.threshold


def test_load_table_labels_a_long_table_by_station_parameter_and_time():
    frame = pd.concat([make_long_table("parameter", "value").assign(station=name) for name in "ns"], ignore_index=True)
    table = load_table(frame)
    assert table.layout.get_labels([0]).names == ["parameter", "station", "time"]
    assert table.group_names == ("no2", "so2")


def test_load_table_does_not_group_a_named_quantity():
    assert load_table(make_long_table("station", "temperature")).groups is None


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [({}, set()), ({"by": "ward"}, {"ward"}), ({"time": "born"}, {"born"}), ({"by": "born.month"}, {"born"})],
)
def test_load_table_keeps_only_named_columns_with_columns_and_label(options, expected_names):
    frame = MEASUREMENTS.assign(patient_id=ROW_INDICES + 1000, email="p@example.org", ward="w", born=DAYS)
    frame = frame.assign(**{"class": ROW_INDICES % 3 + 1}).set_axis([f"name {index}" for index in ROW_INDICES])
    layout = load_table(frame, columns=["a", "b"], label="patient_id", **options).layout
    assert set(layout.coords) == {"patient_id", *expected_names}


def test_load_table_does_not_join_an_excluded_clock_to_the_label():
    frame = MEASUREMENTS.assign(date=DAYS, time="13:45")
    options = {"columns": ["a", "b"], "label": "date"}
    assert list(load_table(frame, **options).layout.get_index("date")) == list(DAYS)
    joined_layout = load_table(frame, **options, time=["date", "time"]).layout
    assert joined_layout.get_index("date")[0] == pd.Timestamp("2024-01-01 13:45")


def test_load_table_as_fitted_keeps_the_fitted_coordinates():
    frame = MEASUREMENTS.assign(site="north", date=DAYS, time="13:45", email="p@example.org")
    fitted_table = load_table(frame.drop(columns="email"), label="date")
    new_table = load_table_as_fitted(frame, ["a", "b"], {"label": "date"}, fitted_table.layout, fitted_table.ignored)
    assert new_table.layout.coords.identical(fitted_table.layout.coords)


@pytest.mark.parametrize("name", ["order_id", "account"])
@pytest.mark.parametrize(
    ("first_id", "dtype", "has_missing"),
    [(2**60, "int64", False), (2**63, "uint64", False), (2**60, "Int64", True), (2**63, "UInt64", True),
     (10**30, "object", True), (10**30, "string", False)],
)  # fmt: skip
def test_load_table_keeps_identifiers_exact(name, first_id, dtype, has_missing, tmp_path):
    identifiers = [first_id + 2 * index + 1 for index in range(ROW_COUNT)]
    cells = [None if has_missing else identifiers[0], *identifiers[1:]]
    frame = MEASUREMENTS.assign(**{name: pd.Series(cells, dtype=dtype)})
    frame.to_csv(tmp_path / "orders.csv", index=False)
    inputs = [frame, frame.set_index(name), tmp_path / "orders.csv"]
    if first_id < 2**64:
        inputs.append(pa.Table.from_pandas(frame).replace_schema_metadata())
    for data in inputs:
        table = load_table(data)
        assert table.columns == ("a", "b")
        assert [int(label) for label in table.layout.get_index(name)[1:]] == identifiers[1:]
        assert table.layout.get_position(identifiers[5]) == 5
    assert {*map(str, identifiers[1:])} <= {*load_table(frame, by=name).group_names}
