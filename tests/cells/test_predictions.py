"""Predicted values and intervals against the functions that generated the data."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl

ROW_COUNT = 3000


def make_additive_table(kind):
    """Return a table, and the true median and residual scale of its column "y"."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 5, (ROW_COUNT, 4)), columns=list("abcd"))
    frame["site"] = rng.choice(["north", "south", "west"], ROW_COUNT)
    a, b, noise = frame["a"], frame["b"], rng.normal(size=ROW_COUNT)
    median, scale = {
        "linear": (3 * a - 2 * b, 0.5),
        "curved": ((a - 3) ** 2 + np.sin(b), 0.3),
        "heteroscedastic": (3 * a - 10, 0.1 * a**1.5),
        "category": (a + frame["site"].map({"north": -4, "south": 0, "west": 7}), 0.3),
        "power law": (a**2 * b, 0.05 * a**2 * b),
        "Student": (3 * a - 2 * b, 0.5),
    }[kind]
    frame["y"] = median + scale * (rng.standard_t(3, ROW_COUNT) if kind == "Student" else noise)
    return frame, median, scale


def find_covered_rows(result, frame, name="y"):
    lower_bounds, upper_bounds = result.predicted_intervals.sel(attribute=name).to_numpy().T
    return (frame[name] >= lower_bounds) & (frame[name] <= upper_bounds)


@pytest.mark.parametrize("kind", ["linear", "curved", "heteroscedastic", "category", "power law", "Student"])
def test_predicted_values_and_intervals_match_the_generating_model(kind):
    frame, median, scale = make_additive_table(kind)
    result = sl.detect(frame)
    assert np.mean(np.abs(result.predicted_values["y"].to_numpy() - median) / scale) < 0.25
    is_covered = find_covered_rows(result, frame)
    assert 0.935 < is_covered.mean() < 0.975
    assert is_covered.groupby(pd.qcut(frame["a"], 4)).mean().between(0.9, 0.995).all()
    assert result.rules.empty


def test_predicted_values_of_an_independent_column_are_its_median():
    frame = make_additive_table("linear")[0]
    result = sl.detect(frame)
    np.testing.assert_allclose(result.predicted_values["d"], frame["d"].median(), atol=0.01)
    assert find_covered_rows(result, frame, "d").mean() > 0.93


def test_predicted_values_resist_five_percent_of_wrong_values():
    frame, median, scale = make_additive_table("linear")
    frame.loc[:149, "y"] += 6
    errors = np.abs(sl.detect(frame).predicted_values["y"].to_numpy() - median)
    assert errors[150:].mean() < 0.2 * scale


def test_predicted_values_fill_missing_cells_and_intervals_widen_without_a_predictor():
    frame, median, scale = make_additive_table("linear")
    frame.loc[:99, "y"] = frame.loc[100:399, "a"] = np.nan
    result = sl.detect(frame)
    assert np.abs(result.predicted_values["y"].to_numpy() - median)[:100].mean() < 0.2 * scale
    assert np.isnan(result.cell_scores.sel(attribute="y")[:100]).all()
    assert find_covered_rows(result, frame)[100:400].mean() > 0.9
    assert result.flags[:400].sum() <= 2


def test_cell_scores_of_clean_data_are_exponentially_distributed():
    cell_scores = sl.detect(make_additive_table("linear")[0]).cell_scores.sel(attribute="y")
    for probability in (0.3, 0.1, 0.02):
        assert probability / 2 < (cell_scores > -np.log(probability)).mean() < 1.3 * probability
