import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl


def make_stations(small_row_count, offset):
    rng = np.random.default_rng(0)
    stations = np.repeat(["small", "a", "b"], [small_row_count, 300, 300])
    frame = pd.DataFrame(rng.normal(size=(len(stations), 3)), columns=["x", "y", "z"]).assign(station=stations)
    frame.loc[frame["station"] == "small", "x"] += offset
    return frame


@pytest.mark.parametrize("method", ["auto", "hics", "fullspace"])
@pytest.mark.parametrize("row_count", [3, 8, 20])
def test_detect_does_not_flag_a_small_group_for_its_level(row_count, method):
    result = sl.detect(make_stations(row_count, 100), method, by="station")
    assert not result.flags[:row_count].any()


def test_detect_finds_a_wild_value_within_an_isolated_group():
    frame = make_stations(15, 100)
    frame.loc[4, "x"] = 1000
    assert np.flatnonzero(sl.detect(frame, by="station").flags[:15]).tolist() == [4]


def test_detect_compares_a_small_group_at_the_common_level_with_all_rows():
    frame = make_stations(4, 0)
    frame.loc[1, "x"] = 9
    assert np.flatnonzero(sl.detect(frame, by="station").flags[:4]).tolist() == [1]


def test_detect_does_not_flag_a_rare_parameter_of_a_long_table():
    rng = np.random.default_rng(0)
    parameters = np.repeat(["ph", "temperature", "pressure"], [12, 400, 400])
    levels = pd.Series(parameters).map({"ph": 7, "temperature": 20, "pressure": 1000})
    frame = pd.DataFrame({"parameter": parameters, "value": levels + rng.normal(0, 0.3, len(levels))})
    assert not sl.detect(frame).flags[:12].any()


def test_detect_pools_many_small_groups_that_each_have_an_altitude():
    rng = np.random.default_rng(0)
    stations = np.repeat(np.arange(60), 5)
    frame = pd.DataFrame({"station": stations, "altitude": rng.normal(size=60)[stations], "x": rng.normal(size=300)})
    frame.loc[7, "x"] = 9
    assert np.flatnonzero(sl.detect(frame, by="station").flags).tolist() == [7]
