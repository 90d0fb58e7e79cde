"""`Result.group_outliers`, on faults whose rows are known."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.cli import parser
from subspace_lab.results import patterns
from tests.results.boxes import BOX_FAULTS, create_boxes
from tests.results.support import save_and_load


@pytest.fixture(scope="module")
def box_result():
    return sl.detect(create_boxes())


def find_pattern(frame, expected_rows):
    return max(frame.itertuples(), key=lambda line: len(set(line.rows) & set(expected_rows)))


@pytest.mark.parametrize(
    ("fault", "attribute", "direction", "phrase"),
    [
        ("zero", "height", "low", "zero in height"),
        ("wild", "temperature", "high", "an extremely high temperature"),
        ("heavy", "weight", "high", "weight that is too high"),
    ],
)
def test_group_outliers_gives_each_fault_one_pattern(box_result, fault, attribute, direction, phrase):
    pattern = find_pattern(box_result.group_outliers(), BOX_FAULTS[fault])
    # The highest of 3,000 normal temperatures may be flagged too.
    assert set(BOX_FAULTS[fault]) == set(pattern.rows[: len(BOX_FAULTS[fault])])
    assert pattern.count <= len(BOX_FAULTS[fault]) + (fault == "wild")
    assert attribute in pattern.attributes
    assert pattern.direction == direction
    assert phrase in pattern.description


@pytest.mark.parametrize("max_patterns", [1, 2, 8])
def test_group_outliers_lists_each_flagged_row_once(box_result, max_patterns):
    frame = box_result.group_outliers(max_patterns)
    assert sorted(frame["positions"].sum()) == np.flatnonzero(box_result.flags).tolist()
    assert frame["count"].tolist() == [len(rows) for rows in frame["rows"]]
    assert (frame["attributes"].map(len) > 0).sum() <= max_patterns
    for rows in frame["rows"]:
        assert (np.diff(box_result.scores.to_series()[rows]) <= 0).all()


def test_group_outliers_recovers_planted_subspaces():
    data = sl.planted()
    frame = sl.detect(data).group_outliers()
    assert set(map(tuple, data.attrs["subspaces"])) <= set(frame["attributes"])
    assert len(frame) <= len(data.attrs["subspaces"]) + 1


def test_group_outliers_without_flags_is_empty(box_result):
    frame = box_result.with_threshold(1e300).group_outliers()
    assert frame.empty
    assert frame.columns.tolist() == ["count", "attributes", "direction", "description", "rows", "positions"]


def test_group_outliers_is_unchanged_by_saving(box_result, tmp_path):
    loaded = save_and_load(box_result, tmp_path / "run.nc")
    pd.testing.assert_frame_equal(loaded.group_outliers(), box_result.group_outliers())


@pytest.mark.slow
def test_group_outliers_counts_the_rows_that_it_did_not_diagnose(monkeypatch):
    result = sl.detect(sl.planted(30_000, 3), "fullspace", reference_rows=200, share=0.9)
    monkeypatch.setattr(patterns, "_MAX_DIAGNOSED_CELL_COUNT", 0)
    frame = result.group_outliers()
    assert frame["count"].sum() == int(result.flags.sum())
    assert "were not examined" in frame["description"].iloc[-1]


def test_group_outliers_uses_the_labels_of_a_grid(grid):
    result = sl.detect(grid, "fullspace", share=0.05, time=False)
    frame = result.group_outliers()
    assert [result.get_position(label) for label in frame["rows"].sum()] == frame["positions"].sum()
    assert frame["count"].sum() == int(result.flags.sum()) > 0


def test_group_outliers_judges_direction_within_each_group():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"]).assign(site=["north"] * 900 + ["south"] * 100)
    data.loc[900:, "a"] += 100
    data.loc[950, "a"] = 60  # above most rows, but far below those of its site
    assert find_pattern(sl.detect(data, by="site").group_outliers(), [950]).direction == "low"


def test_group_outliers_names_a_stuck_sensor():
    rng = np.random.default_rng(0)
    signal = np.sin(np.arange(2000) / 20)[:, None]
    data = pd.DataFrame(
        signal + rng.normal(0, 0.05, (2000, 3)), pd.date_range("2024", periods=2000, freq="h"), list("abc")
    )
    data.iloc[700:780, 1] = data.iloc[700, 1]
    pattern = sl.detect(data).group_outliers().iloc[0]
    assert pattern["attributes"] == ("b",)
    assert "stuck" in pattern["description"]
    assert len(set(pattern["positions"]) ^ set(range(700, 780))) <= 2


@pytest.mark.parametrize("max_patterns", [0, 1.5, "many"])
def test_group_outliers_rejects_invalid_max_patterns(box_result, max_patterns):
    with pytest.raises(sl.InputError, match="max_patterns"):
        box_result.group_outliers(max_patterns)


@pytest.mark.slow
def test_report_leads_with_escaped_patterns(tmp_path):
    sl.detect(create_boxes().rename(columns={"height": "<b>height"})).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("zero in &lt;b&gt;height") < page.index("rows, explained")
    assert "zero in <b>" not in page


def test_command_prints_patterns_before_the_top_rows(tmp_path, capsys):
    create_boxes().to_csv(tmp_path / "boxes.csv")
    assert parser.run(["detect", str(tmp_path / "boxes.csv"), "--quiet"]) == 0
    output = capsys.readouterr().out
    assert output.index("12 rows have zero in height") < output.index("score  attributes")


def test_group_outliers_names_a_rare_level():
    data = create_boxes().assign(material=["card", "wood"] * 1500)
    data.loc["box7", "material"] = "granite"
    assert "a rare material: 'granite'" in find_pattern(sl.detect(data).group_outliers(), ["box7"]).description
