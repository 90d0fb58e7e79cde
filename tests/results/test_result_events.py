"""Result.events."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from tests.results.support import ROW_COUNT, TIMES


def make_series(fault_indices, times=TIMES):
    """Rows on a line, except for single far ones at the `fault_indices`."""
    x = np.random.default_rng(0).random(len(times))
    frame = pd.DataFrame({"time": times, "a": x, "b": x})
    frame.loc[fault_indices, "b"] += 3 + np.arange(len(fault_indices)) / 10
    return frame


def flag_top_rows(data, count):
    result = sl.detect(data, "fullspace", model=sl.DB(k=30))
    return result.with_threshold(result.top(count + 1)["score"].iloc[-1])


def get_spans(events, times=TIMES):
    return [
        (times.get_loc(start), times.get_loc(end)) for start, end in zip(events["start"], events["end"], strict=True)
    ]


def test_events_merges_adjacent_steps():
    frame = make_series([0, 10, 11, 12, 14, 119])
    result = flag_top_rows(frame, 6)
    events = result.events()
    assert get_spans(events) == [(0, 0), (10, 12), (14, 14), (119, 119)]
    assert events["steps"].tolist() == [1, 3, 1, 1]
    assert events["variables"].tolist() == [("b",)] * 4
    assert events.loc[1, "score"] == result.scores[10:13].max() == result.scores.sel(time=events.loc[1, "peak"])
    assert get_spans(result.events(gap=1)) == [(0, 0), (10, 14), (119, 119)]
    assert get_spans(flag_top_rows(frame.sample(frac=1, random_state=0), 6).events()) == get_spans(events)
    assert list(result.with_threshold(1e9).events().columns) == list(events.columns)


def test_events_splits_at_outage_but_not_weekend():
    assert get_spans(flag_top_rows(make_series([10, 30]).drop(range(11, 30)), 2).events()) == [(10, 10), (30, 30)]
    days = pd.bdate_range("2024-01-01", periods=ROW_COUNT)
    assert get_spans(flag_top_rows(make_series([4, 5], days), 2).events(), days) == [(4, 5)]


@pytest.mark.parametrize("shape", ["long", "grid"])
def test_events_separates_stations(shape):
    frame = pd.concat(
        [make_series([5, 6, 119]).assign(station="n"), make_series([0, 7]).assign(station="s")], ignore_index=True
    )
    events = flag_top_rows(frame if shape == "long" else frame.set_index(["time", "station"]).to_xarray(), 5).events()
    assert get_spans(events) == [(0, 0), (5, 6), (7, 7), (119, 119)]
    assert events["station"].tolist() == ["s", "n", "s", "n"]


def test_events_rejects_single_time_step():
    frame = make_series([4, 5]).assign(time=TIMES[0], cell=range(len(TIMES)))
    with pytest.raises(sl.InputError, match="'time' has one"):
        flag_top_rows(frame.set_index(["time", "cell"]).to_xarray(), 2).events()


def test_events_requires_time():
    result = flag_top_rows(make_series([4, 5]).drop(columns="time"), 2)
    with pytest.raises(sl.InputError, match="along="):
        result.events()
    assert result.events(along="row")[["start", "end"]].to_numpy().tolist() == [[4, 5]]
