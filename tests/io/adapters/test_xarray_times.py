import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.io.loading import load_table

TIMES = pd.date_range("2024-01-20", periods=30)
STAMPS = TIMES.strftime("%Y%m%d").astype(int)


def make_dataset(**time_variables):
    rng = np.random.default_rng(0)
    variables = {"a": rng.random(len(TIMES)), "b": rng.random(len(TIMES)), **time_variables}
    return xr.Dataset({name: ("obs", np.asarray(values)) for name, values in variables.items()})


def get_times(table):
    return pd.DatetimeIndex(table.layout.coords[table.layout.time_name].values).tolist()


@pytest.mark.parametrize(
    "time_variables",
    [
        {"year": TIMES.year, "month": TIMES.month, "day": TIMES.day},
        {"year": TIMES.year, "doy": TIMES.day_of_year},
        {"date": STAMPS},
        {"JULD": TIMES},
    ],
    ids="-".join,
)
@pytest.mark.parametrize("is_named", [False, True])
def test_load_table_makes_a_time_coordinate_of_variables(time_variables, is_named):
    table = load_table(make_dataset(**time_variables), time=list(time_variables) if is_named else "auto")
    assert table.columns == ("a", "b")
    assert table.ignored == dict.fromkeys(time_variables, "date or time")
    assert get_times(table) == TIMES.tolist()


@pytest.mark.parametrize(
    "time_variables", [{"p": TIMES.year, "q": TIMES.month, "r": TIMES.day}, {"when": TIMES.strftime("%Y-%m-%d")}]
)
def test_load_table_takes_a_named_time_under_any_name(time_variables):
    table = load_table(make_dataset(**time_variables), time=list(time_variables))
    assert table.columns == ("a", "b")
    assert get_times(table) == TIMES.tolist()


def test_load_table_converts_an_index_of_integer_dates():
    dataset = make_dataset().rename_dims(obs="time").assign_coords(time=STAMPS)
    assert load_table(dataset).layout.get_index("time").tolist() == TIMES.tolist()


def test_load_table_keeps_a_named_numeric_time_out_of_the_attributes():
    table = load_table(make_dataset(elapsed=np.arange(30) / 4), time="elapsed")
    assert (table.columns, table.layout.time_name) == (("a", "b"), "elapsed")


def test_load_table_assigns_no_time_if_told_so():
    table = load_table(make_dataset(date=STAMPS, JULD=TIMES), time=False)
    assert (table.columns, table.layout.time_name, list(table.layout.coords)) == (("a", "b"), None, [])


def test_load_table_reads_no_measurement_to_infer_a_time():
    def fail(block):
        raise AssertionError("a measurement was computed")

    dataset = make_dataset(date=STAMPS).chunk(10)
    dataset["a"] = ("obs", dask.array.map_blocks(fail, dataset["a"].data, meta=np.empty(0)))
    assert get_times(load_table(dataset)) == TIMES.tolist()


def test_load_table_refuses_an_unknown_time():
    with pytest.raises(sl.InputError, match="time: the data has no 'when'"):
        load_table(make_dataset(), time="when")
