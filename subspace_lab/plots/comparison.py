"""A comparison of methods, as one bar chart for each measure."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import Column, ColumnDataSource
from bokeh.plotting import figure

from .live import make_displayable
from .protocols import ComparisonLike
from .style import BLUE, ORANGE, add_hover_tool, create_figure, format_method_name, set_tick_labels

_MEASURE_TITLES = {"roc_auc": "ROC AUC"}


def plot_comparison(comparison: ComparisonLike, measures: Sequence[str]) -> Column:
    """Draw a bar for the mean of each method and model, and a point for each data set and seed."""
    charts = [_plot_measure(comparison, measure) for measure in measures]
    return make_displayable(Column(children=charts, sizing_mode="stretch_width"))


def _plot_measure(comparison: ComparisonLike, measure: str) -> figure:
    mean_values = comparison.summary[measure]
    run_table = comparison.table.dropna(subset=measure)
    has_several_models = mean_values.index.get_level_values("method").has_duplicates
    bar_labels = [
        format_method_name(method) + (f" · {model}" if has_several_models else "")
        for method, model in mean_values.index
    ]
    axis_title = _MEASURE_TITLES.get(measure, measure.replace("_", " "))
    if measure == "seconds":
        x_min, x_max = run_table[measure].min() / 2, run_table[measure].max() * 1.5
    else:
        x_min, x_max = 0, 1.02

    chart = create_figure(
        axis_title,
        "",
        height=60 + 22 * len(bar_labels),
        x_axis_type="log" if x_min else "linear",
        x_range=(x_min, x_max),
        y_range=(len(bar_labels) - 0.4, -0.6),
    )
    chart.ygrid.visible = False
    set_tick_labels(chart.yaxis, dict(enumerate(bar_labels)), max_length=40)
    bar_data = {"bar_index": np.arange(len(bar_labels)), "value": mean_values.to_numpy(), "name": bar_labels}
    bar_source = ColumnDataSource(bar_data, name="means")
    bars = chart.hbar(y="bar_index", left=x_min, right="value", height=0.7, color=BLUE, alpha=0.5, source=bar_source)
    add_hover_tool(chart, [bars], [("method", "@name"), (axis_title, "@value")])

    if len(run_table) > len(bar_labels):
        run_data = {
            "bar_index": mean_values.index.get_indexer(run_table.set_index(["method", "model"]).index),
            "value": run_table[measure].to_numpy(),
            "run": [f"{name}, seed {seed}" for name, seed in zip(run_table["data"], run_table["seed"], strict=True)],
        }
        points = chart.scatter("value", "bar_index", color=ORANGE, size=6, alpha=0.8, source=ColumnDataSource(run_data))
        add_hover_tool(chart, [points], [("run", "@run"), (axis_title, "@value")])
    return chart
