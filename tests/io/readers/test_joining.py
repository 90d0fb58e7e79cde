"""Several NetCDF files as one table."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import subspace_lab as sl
from subspace_lab.io.loading import load_table
from subspace_lab.io.readers import joining

from ..storage_modes import select_storage_mode  # noqa: F401

ROW_COUNT = 12


def make_month(month, names=("temp", "rh"), seed=0, **coords):
    rng = np.random.default_rng([month, seed])
    times = pd.date_range(f"2024-{month:02}-01", periods=ROW_COUNT, freq="h")
    return xr.Dataset({name: ("time", rng.random(ROW_COUNT)) for name in names}, {"time": times, **coords})


@pytest.fixture
def load_files(tmp_path):
    def write_and_load(*datasets, **options):
        paths = [tmp_path / f"{index}.nc" for index in range(len(datasets))]
        for dataset, path in zip(datasets, paths, strict=True):
            dataset.to_netcdf(path)
        return load_table(paths, **options)

    return write_and_load


def get_column(table, name):
    return np.asarray(table.values)[:, table.columns.index(name)]


def get_row_groups(table):
    return [table.group_names[group_id] for group_id in np.asarray(table.groups)]


def test_join_keeps_variables_that_only_some_files_have(load_files, is_large):
    january, february = make_month(1), make_month(2, ("temp", "wind", "qc_temp"))
    february["remark"] = ("time", ["ok"] * ROW_COUNT)
    february["outlier"] = february.temp > 0.5
    table = load_files(february, january)
    assert isinstance(table.values, np.ndarray) != is_large
    assert set(table.columns) == {"temp", "rh", "wind"}
    padding = np.full(ROW_COUNT, np.nan)
    assert_array_equal(get_column(table, "temp"), np.r_[january.temp, february.temp])
    assert_array_equal(get_column(table, "rh"), np.r_[january.rh, padding])
    assert_array_equal(get_column(table, "wind"), np.r_[padding, february.wind])
    assert_array_equal(table.truth, np.r_[np.zeros(ROW_COUNT), february.outlier])


def test_join_merges_one_file_for_each_variable_and_month(load_files):
    temperatures = [make_month(month, ["temp"], height=2.0) for month in (1, 2)]
    winds = [make_month(month, ["wind"], seed=1, height=10.0) for month in (1, 2)]
    table = load_files(*temperatures, *winds)
    assert_array_equal(get_column(table, "temp"), xr.concat(temperatures, "time").temp)
    assert_array_equal(get_column(table, "wind"), xr.concat(winds, "time").wind)


@pytest.mark.parametrize("second_month", [1, 2])
@pytest.mark.parametrize("is_coordinate", [True, False])
def test_join_keeps_a_scalar_station_with_its_rows(load_files, second_month, is_coordinate, is_large):
    north = make_month(1, station="north", lat=60.0)
    south = make_month(second_month, ("temp", "rh", "wind"), seed=1, station="south", lat=40.0)
    datasets = [north, south] if is_coordinate else [north.reset_coords(), south.reset_coords()]
    table = load_files(*datasets, by="station")
    assert table.columns == ("temp", "rh", "wind")
    assert get_row_groups(table) == ["north"] * ROW_COUNT + ["south"] * ROW_COUNT
    assert_array_equal(get_column(table, "temp"), np.r_[north.temp, south.temp])
    assert_array_equal(get_column(table, "wind"), np.r_[np.full(ROW_COUNT, np.nan), south.wind])
    if is_coordinate:
        temperature = table.layout.wrap(get_column(table, "temp"), "temp")
        assert_array_equal(temperature.lat.broadcast_like(temperature).values.ravel(), np.repeat([60, 40], ROW_COUNT))


def test_join_does_not_merge_different_variables_of_different_stations(load_files):
    table = load_files(make_month(1, ["temp"], station="north"), make_month(1, ["wind"], station="south"))
    assert np.isnan(table.values).sum(axis=1).tolist() == [1] * 2 * ROW_COUNT


def test_join_stacks_snapshots_along_their_scalar_time(load_files):
    rng = np.random.default_rng(0)
    dataset = xr.Dataset(
        {name: (("time", "y", "x"), rng.random((3, 2, 4))) for name in "ab"}, {"time": pd.date_range("2024", periods=3)}
    )
    table = load_files(*(dataset.isel(time=index) for index in (2, 0, 1)))
    assert table.layout.dims == ("time", "y", "x")
    assert_array_equal(table.values, load_table(dataset).values)


def test_join_assembles_tiles_with_a_static_field(load_files):
    rng = np.random.default_rng(0)
    variables = {name: (("time", "lat"), rng.random((4, 4))) for name in "ab"} | {"region": ("lat", [1, 1, 2, 3])}
    dataset = xr.Dataset(variables, {"time": pd.date_range("2024", periods=4), "lat": [50, 40, 30, 20]})
    tiles = [dataset.isel(time=times, lat=lats) for times in ([2, 3], [0, 1]) for lats in ([2, 3], [0, 1])]
    table, expected = load_files(*tiles, by="region"), load_table(dataset, by="region")
    assert_array_equal(table.values, expected.values)
    assert get_row_groups(table) == get_row_groups(expected)


def test_join_appends_files_without_a_coordinate(load_files):
    datasets = [make_month(month).drop_vars("time").rename_dims(time="obs") for month in (1, 2)]
    assert_array_equal(get_column(load_files(*datasets), "temp"), np.r_[datasets[0].temp, datasets[1].temp])


@pytest.mark.parametrize("selections", [(slice(0, 7), slice(5, None)), (slice(0, None, 2), slice(1, None, 2))])
def test_join_accepts_identical_overlaps_and_interleaved_times(load_files, selections):
    dataset = make_month(1)
    table = load_files(*(dataset.isel(time=selection) for selection in selections))
    assert_array_equal(table.values, load_table(dataset).values)


@pytest.mark.parametrize("start", [0, 5])
def test_join_refuses_conflicting_times_and_its_remedy_works(load_files, start):
    first, second = make_month(1), make_month(1, seed=1).isel(time=slice(start, None))
    with pytest.raises(sl.InputError, match=rf"'0.nc' and '1.nc' overlap from time=2024-01-01 0{start}:00.*'temp'"):
        load_files(first, second)
    table = load_files(first.assign_coords(station="a"), second.assign_coords(station="b"))
    assert np.isfinite(get_column(table, "temp")).sum() == 2 * ROW_COUNT - start


def test_join_refuses_conflicting_units(load_files):
    january, february = make_month(1), make_month(2)
    january.temp.attrs["units"], february.temp.attrs["units"] = "degC", "K"
    with pytest.raises(sl.InputError, match=r"'temp' has the units degC in '0.nc', but K in '1.nc'"):
        load_files(january, february)
    february.temp.attrs["units"] = "degree_Celsius"
    january.rh.attrs["units"], february.rh.attrs["units"] = "m/s", "m s**-1"
    assert load_files(january, february).units == {"temp": "degC", "rh": "m/s"}


def test_join_ignores_unused_axes(load_files):
    datasets = [
        make_month(month).assign(gain=xr.DataArray(np.arange(2.0 + month), {"cal_time": np.arange(2 + month)}))
        for month in (1, 2)
    ]
    table = load_files(*datasets)
    assert table.values.shape == (2 * ROW_COUNT, 2)
    assert table.ignored == load_table(datasets[0]).ignored


def test_join_applies_each_files_own_valid_range(load_files):
    january, february = make_month(1), make_month(2)
    january.temp.attrs["valid_max"], february.temp.attrs["valid_max"] = 0.3, 0.7
    missing_mask = np.isnan(get_column(load_files(january, february), "temp"))
    assert_array_equal(missing_mask, np.r_[january.temp > 0.3, february.temp > 0.7])


def test_join_refuses_a_file_with_other_dimensions_and_its_remedy_works(load_files):
    january, february = make_month(1), make_month(2)
    with pytest.raises(sl.InputError, match=r"'1.nc' has the dimensions 'date'"):
        load_files(january, february.rename(time="date"))
    with pytest.raises(sl.InputError, match=r"'1.nc' has no coordinate 'time'"):
        load_files(january, february.drop_vars("time"))
    assert len(load_files(january, february).values) == 2 * ROW_COUNT


def test_join_refuses_repeated_labels_that_it_must_match_and_its_remedy_works(load_files):
    january, february = make_month(1).isel(time=[0, 1, 1]), make_month(2, ["temp"])
    with pytest.raises(sl.InputError, match="drop_duplicates"):
        load_files(january, february)
    assert len(load_files(january.drop_duplicates("time"), february).values) == 2 + ROW_COUNT


def test_join_refuses_a_mostly_empty_grid_and_its_remedy_works(load_files, monkeypatch):
    monkeypatch.setattr(joining, "_MAX_PADDING_FACTOR", 1)
    monkeypatch.setattr(joining, "_MAX_UNCHECKED_CELL_COUNT", 0)
    datasets = [make_month(month, station=name) for month, name in ((1, "a"), (1, "b"), (2, "c"))]
    with pytest.raises(sl.InputError, match=r"xarray.concat"):
        load_files(*datasets)
    table = load_table(xr.concat(datasets, "time", coords="all"), by="station")
    assert get_row_groups(table) == list(np.repeat(list("abc"), ROW_COUNT))


def test_join_appends_files_whose_index_only_counts_rows(load_files):
    datasets = [make_month(month).to_dataframe().reset_index().to_xarray() for month in (1, 2)]
    assert_array_equal(get_column(load_files(*datasets), "temp"), np.r_[datasets[0].temp, datasets[1].temp])


def test_join_refuses_a_variable_on_another_time_axis(load_files):
    january, february = (make_month(month).expand_dims(station=["a"]) for month in (1, 2))
    with pytest.raises(sl.InputError, match=r"'1.nc' has the dimensions 'station', 'step' for 'temp'"):
        load_files(january, february.drop_vars("time").rename_dims(time="step"))


def test_join_ignores_conflicts_in_unselected_variables(load_files):
    january, february = make_month(1), make_month(2)
    january.temp.attrs["units"], february.temp.attrs["units"] = "degC", "K"
    assert load_files(january, february, columns="rh").ignored == {"temp": "not in columns="}


def test_join_refuses_rows_that_it_cannot_match_and_its_remedy_works(load_files):
    temperature, wind = make_month(1, ["temp"]), make_month(1, ["wind"]).isel(time=slice(3, None))
    with pytest.raises(sl.InputError, match="no coordinate 'time' to match their rows by"):
        load_files(temperature.drop_vars("time"), wind.drop_vars("time"))
    assert_array_equal(get_column(load_files(temperature, wind), "wind"), np.r_[[np.nan] * 3, wind.wind])
