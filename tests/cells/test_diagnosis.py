"""The suspect is the cell that was altered, and its prediction is the original value."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from tests.support.measurements import make_measurements


@pytest.mark.parametrize("name", ["length", "width", "mass"])
@pytest.mark.parametrize("factor", [0.1, 1.3])
def test_explain_blames_the_altered_cell_and_predicts_its_value(name, factor):
    frame = make_measurements()
    row = (frame["length"] - 45).abs().idxmin()
    original_value = frame.loc[row, name]
    frame.loc[row, name] *= factor
    result = sl.detect(frame)
    explanation = result.explain(row)
    assert explanation.suspect == name
    assert explanation.predicted == pytest.approx(original_value, rel=0.05)
    assert explanation.predicted_interval[0] < explanation.predicted < explanation.predicted_interval[1]
    assert result.cell_flags[row].to_pandas().to_dict() == {column: column == name for column in frame}
    assert result.cell_scores[row].idxmax() == name
    assert result.predicted_values[name][row] == explanation.predicted


def test_cell_flags_marks_two_independent_errors_in_one_row():
    frame = make_measurements()
    frame.loc[0, ["mass", "noise"]] = 2 * frame.loc[0, "mass"], 40
    result = sl.detect(frame)
    assert frame.columns[result.cell_flags[0].to_numpy()].tolist() == ["mass", "noise"]
    assert "Also suspect" in str(result.explain(0))


def test_explain_names_no_suspect_in_a_rare_but_consistent_row():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 20))
    values[0] = 2.6 * rng.choice([-1, 1], 20)
    result = sl.detect(values)
    assert result.flags[0]
    assert result.explain(0).suspect is None
    assert "rare but consistent" in str(result.explain(0))
    assert not result.cell_flags[0].any()


def test_broken_relation_outranks_rare_but_consistent_rows():
    rng = np.random.default_rng(0)
    size = np.r_[0, np.full(5, 4.5), rng.normal(size=1994)]
    values = size[:, None] + rng.normal(0, 0.1, (2000, 4))
    values[0, 2] = 1.5
    result = sl.detect(values)
    assert result.top(1).index[0] == 0
    assert result.explain(0).suspect == 2


def test_explain_offers_no_correction_for_an_independent_column():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=list("abc"))
    frame.loc[0, "b"] = 30
    sentence = str(sl.detect(frame).explain(0))
    assert sentence.startswith("Row 0 has one extreme value: b = 30 is unusually high")
    assert "suggest" not in sentence
