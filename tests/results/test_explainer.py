"""Why this row?"""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bokeh.embed import json_item

import subspace_lab as sl


@pytest.fixture(scope="module")
def players():
    rng = np.random.default_rng(0)
    shots = rng.uniform(10, 100, 600)
    frame = pd.DataFrame(rng.normal(50, 10, (600, 6)), columns=["age", "pace", "passes", "fouls", "duels", "runs"])
    frame = frame.assign(shots=shots, goals=shots / 5 + rng.normal(0, 0.6, 600))
    frame.index = [f"player {index}" for index in range(600)]
    frame.loc["player 1", ["shots", "goals"]] = 25, 16
    frame.loc["player 2", "fouls"] = 400
    frame.loc["player 3"] = frame.median()
    frame.loc["player 4"] = np.nan
    return frame


@pytest.mark.parametrize("method", ["auto", "hics", "fullspace", "refout", "randomsubspaces", "fours"])
@pytest.mark.slow
def test_explain_tells_the_three_kinds_apart_after_any_method(players, method):
    result = sl.detect(players, method)
    hidden, extreme, ordinary = (result.explain(f"player {index}") for index in (1, 2, 3))
    assert (hidden.kind, hidden.attributes) == ("combination" if result.flags[1] else "ordinary", ("shots", "goals"))
    assert (extreme.kind, extreme.attributes) == ("extreme" if result.flags[2] else "ordinary", ("fouls",))
    assert method != "auto" or result.flags[1:3].all()
    assert ordinary.kind == "ordinary"
    assert hidden.score == result.scores[1]


def test_explanation_text_is_true_in_the_users_units(players):
    result = sl.detect(players)
    hidden, extreme = result.explain("player 1"), result.explain("player 2")
    assert hidden.values.to_dict() == {"shots": 25, "goals": 16}
    assert str(hidden).startswith("player 1 breaks a relation: it has ")
    assert "fouls = 400 is unusually high" in str(extreme)
    assert "is ordinary" in str(result.explain("player 3"))
    assert result.explain("player 4").kind == "unscored"
    pd.testing.assert_frame_equal(
        hidden.neighbours,
        players.loc[hidden.neighbours.index, ["shots", "goals"]],
        check_names=False,
        check_column_type=False,
        check_index_type=False,
    )
    assert hidden.expected["goals"] == pytest.approx(hidden.expected["shots"] / 5, abs=2)
    assert not result.flags[players.index.get_indexer(hidden.neighbours.index)].any()


def test_explain_takes_the_neighbours_of_a_rings_centre_from_one_side():
    frame = sl.planted(800, 4, groups=[("ring", 2)], outliers=0).drop(columns="outlier")
    frame.loc[0, ["x0", "x1"]] = 0.5
    explanation = sl.detect(frame).explain(0)
    assert np.linalg.norm(explanation.expected - 0.5) > 0.3


@pytest.mark.slow
def test_explain_handles_rows_outside_the_sample():
    frame = sl.planted(30_000, 10, outliers=10)
    result = sl.detect(frame)
    for row, subspace in frame.attrs["outliers"].items():
        explanation = result.explain(row)
        assert explanation.kind == "combination"
        assert set(explanation.attributes) <= set(subspace)


def test_explanation_shows_units_and_group():
    rng = np.random.default_rng(0)
    temperature = rng.normal([[5], [25]], 1, (2, 200))
    temperature[0, 7] = 25
    variables = {
        "warmth": (("station", "hour"), temperature, {"units": "degC"}),
        "wind": (("station", "hour"), rng.random((2, 200))),
    }
    explanation = sl.detect(xr.Dataset(variables, {"station": ["north", "south"]}), by="station").explain(("north", 7))
    assert "within group north: warmth = 25 degC is unusually high" in str(explanation)
    assert explanation.expected["warmth"] < 10
    assert "degC" in str(json_item(explanation.plot()))


@pytest.mark.parametrize("row", ["nobody", 600, None])
def test_explain_refuses_an_unknown_row(players, row):
    with pytest.raises(sl.InputError):
        sl.detect(players).explain(row)
