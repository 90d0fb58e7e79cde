import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import subspace_lab as sl
from subspace_lab.io.loading import load_table


def make_values(*shape):
    return np.random.default_rng(0).random(shape)


def test_load_table_ignores_ancillary_variables_unless_selected():
    attrs_by_name = {
        "temp": {"ancillary_variables": "temp_err rh"},
        "rh": {"ancillary_variables": "temp"},
        "temp_err": {},
        "spread": {"standard_name": "air_temperature standard_error"},
    }
    dataset = xr.Dataset({name: ("obs", make_values(5), attrs) for name, attrs in attrs_by_name.items()})
    assert load_table(dataset).ignored == dict.fromkeys(["temp_err", "spread"], "ancillary variable")
    assert load_table(dataset, columns=["temp", "temp_err"]).columns == ("temp", "temp_err")


@pytest.mark.parametrize(
    ("link", "expected_stations"),
    [
        (("obs", [1, 0, 1, 1, 0], {"instance_dimension": "station"}), "babba"),
        (("station", [2, 3], {"sample_dimension": "obs"}), "aabbb"),
    ],
)
@pytest.mark.parametrize("name", ["station_name", "station"])
def test_load_table_groups_a_ragged_array_by_its_station(link, expected_stations, name):
    station_names = ("station", ["a", "b"], {"cf_role": "timeseries_id"})
    table = load_table(xr.Dataset({"temp": ("obs", make_values(5)), "link": link, name: station_names}), by=name)
    assert table.columns == ("temp",)
    assert [table.group_names[group_id] for group_id in table.groups] == list(expected_stations)


@pytest.mark.parametrize("names", [["TEMP"], ["TEMP", "PSAL"]])
def test_load_table_takes_the_levels_of_a_single_profile_as_rows(names):
    dataset = xr.Dataset({name: (("N_PROF", "N_LEVELS"), make_values(1, 8)) for name in names})
    if len(names) > 1:
        dataset["LATITUDE"] = ("N_PROF", [45.0])
    table = load_table(dataset)
    assert table.columns == tuple(names)
    assert_array_equal(table.values[:, 0], dataset.TEMP[0])


def test_load_table_refuses_too_many_attributes_and_its_remedies_work():
    spectrum = np.broadcast_to(np.float32(1), (3, 20_001))
    dataset = xr.Dataset({"temp": ("time", make_values(3)), "spectrum": (("time", "bin"), spectrum)})
    with pytest.raises(sl.InputError, match="20,002 attributes; the limit is 20,000"):
        load_table(dataset)
    assert load_table(dataset, columns="temp").values.shape == (3, 1)
    assert load_table(dataset, sample_dims=["time", "bin"]).values.shape == (60_003, 1)


def test_load_table_refuses_a_group_within_a_row_and_its_remedy_works():
    dataset = xr.Dataset({name: (("time", "station"), make_values(4, 2)) for name in "ab"}, {"station": ["x", "y"]})
    with pytest.raises(sl.InputError, match="Add that to sample_dims"):
        load_table(dataset, sample_dims="time", by="station")
    assert load_table(dataset, sample_dims=["time", "station"], by="station").group_names == ("x", "y")
    with pytest.raises(sl.InputError, match="label: 'station' must run along"):
        load_table(dataset, sample_dims="time", label="station")


@pytest.mark.parametrize(("marks", "expected"), [([1, -1, 1, 1], [False, True, False, False]), ([1, 2, 3, 1], None)])
def test_load_table_parses_a_chunked_truth_like_any_other(marks, expected):
    dataset = xr.Dataset({"a": ("obs", make_values(4)), "b": ("obs", make_values(4)), "class": ("obs", marks)})
    truth = load_table(dataset.chunk(2)).truth
    assert (truth if truth is None else truth.compute().tolist()) == expected
