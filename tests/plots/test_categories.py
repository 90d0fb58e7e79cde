"""Categories and predictions in the plot and the HTML of an explanation."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.plots.explanation import plot_explanation, render_explanation_html
from subspace_lab.plots.levels import MAX_LEVELS, LevelAxis

BACKGROUND = pd.DataFrame(
    {
        "species": pd.Categorical(
            ["Gentoo", "Adelie", "Adelie", None] * 10, ["Gentoo", "<Adelei>", "unused", "Adelie"]
        ),
        "island": pd.Categorical(["Biscoe", "Dream", "Biscoe", "Dream"] * 10),
        "mass": np.arange(40.0),
        "bill": np.arange(40.0) % 7,
    }
)


@dataclass
class ExampleExplanation:
    values: pd.Series
    suspect: str | None = None
    predicted: object = None
    predicted_interval: tuple | None = None
    label: int = 99
    score: float = 9.0
    units: dict = field(default_factory=dict)

    def __post_init__(self):
        self.attributes = tuple(self.values.index)
        self.background = BACKGROUND[list(self.attributes)]
        self.neighbours, self.expected = self.background[:3], self.background.iloc[0]


def get_data(figure, name):
    return {key: list(values) for key, values in figure.select_one({"name": name}).data.items()}


def get_tick_labels(figure, name):
    return [label.text for label in figure.select_one({"name": name}).major_label_overrides.values()]


def test_plot_explanation_draws_strips_and_the_predicted_interval():
    figure = plot_explanation(ExampleExplanation(pd.Series({"species": "Adelie", "mass": 80.0}), "mass", 20, (10, 35)))
    assert get_tick_labels(figure, "y") == ["Gentoo", "Adelie"]
    strips = pd.DataFrame(get_data(figure, "points0")).groupby("y_level").y
    assert strips.nunique()["Adelie"] == 18  # of 20; two are drawn as neighbours
    assert strips.min()["Gentoo"] > -0.5 and strips.max()["Gentoo"] < 0.5 < strips.min()["Adelie"]
    assert get_data(figure, "scatter_correction") == {"x0": [80], "y0": [1], "x1": [20], "y1": [1]}
    assert get_data(figure, "scatter_interval") == {"x0": [10], "y0": [1], "x1": [35], "y1": [1]}


def test_plot_explanation_moves_the_suspect_into_the_scatter_plot():
    values = pd.Series({"mass": 5.0, "bill": 1.0, "island": "Dream", "species": "Adelie"})
    figure = plot_explanation(ExampleExplanation(values, "species", "Gentoo"))
    assert get_data(figure, "scatter_correction") == {"x0": [5], "y0": [1], "x1": [5], "y1": [0]}
    assert get_data(figure, "level_names")["text"] == ["Adelie", "Dream"]
    assert get_data(figure, "points1")["x"] == [15, 29]  # alike in island and bill; row 1 is a neighbour


def test_plot_explanation_counts_levels_among_rows_with_the_same_other_levels():
    values = pd.Series({"island": "Dream", "species": "<Adelei>"})
    figure = plot_explanation(ExampleExplanation(values, "species", "Adelie"))
    assert get_tick_labels(figure, "level_axis") == ["<Adelei>", "Adelie"]
    assert get_data(figure, "bars")["count"] == [0, 10]
    assert get_data(figure, "row_level") == {"x": [0], "y": [0]}
    assert get_data(figure, "predicted_level") == {"x": [10], "y": [1]}


@pytest.mark.parametrize("names", [["species"], ["species", "mass"], ["mass", "bill", "species"]])
def test_plot_explanation_accepts_a_missing_level_and_no_suspect(names):
    values = pd.Series({"species": None, "mass": 5.0, "bill": 1.0}, dtype=object)[names]
    assert get_data(plot_explanation(ExampleExplanation(values)), "parallel_correction")["x0"] == []


def test_level_axis_merges_rare_levels_but_not_required_ones():
    column = pd.Series(pd.Categorical(np.repeat([f"level {index:02}" for index in range(30)], range(1, 31))))
    axis = LevelAxis.from_columns([column], ["level 00"])
    assert axis.labels == ["level 00", *(f"level {index}" for index in range(20, 30)), "(19 others)"]
    np.testing.assert_array_equal(axis.compute_positions(["level 00", "level 05", None]), [0, MAX_LEVELS - 1, np.nan])


def test_render_explanation_html_marks_the_suspect_and_escapes_levels():
    values = pd.Series({"species": "<Adelei>", "mass": 80.0})
    html = render_explanation_html(ExampleExplanation(values, "mass", 20, (10, 35)), is_flagged=True)
    assert "<td><b>&lt;Adelei&gt;</b></td><td></td><td>Gentoo</td>" in html
    assert ">80</b></td><td>20 (10 to 35)</td>" in html
    assert html.count("sl-suspect") == 1


def test_render_explanation_html_rounds_a_prediction_to_the_precision_of_its_interval():
    values = pd.Series({"species": "Adelie", "mass": 0.76})
    html = render_explanation_html(ExampleExplanation(values, "mass", -8.156e-9, (-2e-8, 0.01501)), is_flagged=True)
    assert "<td>0 (0 to 0.01501)</td>" in html


def test_explanation_plot_marks_the_correction_of_a_misspelling():
    frame = sl.planted(200, 3).assign(species=["Adelei", "Gentoo"] + ["Adelie", "Gentoo"] * 99)
    figure = sl.detect(frame).explain(0).plot()
    labels = get_tick_labels(figure, "level_axis")
    marked_levels = [labels[int(get_data(figure, name)["y"][0])] for name in ("row_level", "predicted_level")]
    assert marked_levels == ["Adelei", "Adelie"]
