"""A count plot: how often each level of a category occurs, with one row's level and the predicted one marked."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, FixedTicker, PlainText
from bokeh.plotting import figure

from .levels import LevelAxis
from .scene import ModelProperties
from .style import BLUE, GREY, PURPLE, RED, add_hover_tool, add_legend, create_figure, format_axis_title

_BAR_HEIGHT = 24  # pixels
_MARGIN_HEIGHT = 90  # pixels, for the legend and the count axis


def create_count_plot() -> figure:
    """Return the empty figure that `get_count_properties` fills."""
    chart = create_figure("", "", height=200, x_range=(0, 1), y_range=(1, 0), name="counts")
    bar_source = ColumnDataSource({"y": (), "count": (), "level": (), "text": ()}, name="bars")
    bars = chart.hbar(y="y", right="count", height=0.7, source=bar_source, color=BLUE, alpha=0.6, line_color=None)
    chart.text(
        "count", "y", "text", source=bar_source, x_offset=12, color=GREY, text_baseline="middle", text_font_size="11px"
    )
    legend_entries = []
    for source_name, label, marker, colour, size in (
        ("row_level", "this row", "diamond", RED, 16),
        ("predicted_level", "predicted", "circle", PURPLE, 11),
    ):
        source = ColumnDataSource({"x": (), "y": ()}, name=source_name)
        legend_entries.append((label, chart.scatter(source=source, marker=marker, color=colour, size=size)))
    add_legend(chart, legend_entries)
    add_hover_tool(chart, [bars], [("level", "@level"), ("rows", "@text")])
    chart.legend.items[1].name = "predicted_item"
    chart.xaxis.update(name="count_axis")
    chart.xaxis.ticker.update(desired_num_ticks=4, min_interval=1)
    chart.yaxis.update(name="level_axis", ticker=FixedTicker(name="level_axis_ticker"))
    chart.x_range.name, chart.y_range.name = "count_range", "level_range"
    chart.ygrid.visible = False
    return chart


def get_count_properties(
    name: Hashable, column: pd.Series, row_level: Any, predicted_level: Any, count_title: str
) -> ModelProperties:
    """Count the levels of `column`, and mark `row_level` and `predicted_level`, which may be missing."""
    axis = LevelAxis.from_columns([column], [level for level in (row_level, predicted_level) if pd.notna(level)])
    level_count = len(axis.labels)
    counts = np.bincount(axis.compute_positions(column.dropna()).astype(int), minlength=level_count)

    def locate_marker(level: Any) -> dict[str, Any]:
        positions = axis.compute_positions([level] if pd.notna(level) else [])
        return {"data": {"x": counts[positions.astype(int)].astype(float), "y": positions}}

    bar_data = {
        "y": np.arange(level_count, dtype=float),
        "count": counts.astype(float),
        "level": axis.labels,
        "text": [f"{count:,}" for count in counts],
    }
    max_count = int(counts.max(initial=1))
    properties = axis.get_tick_properties("level_axis")
    properties["level_axis"]["axis_label"] = PlainText(format_axis_title(name, {}))
    return properties | {
        "counts": {"height": _MARGIN_HEIGHT + _BAR_HEIGHT * max(level_count, 3)},
        "bars": {"data": bar_data},
        "row_level": locate_marker(row_level),
        "predicted_level": locate_marker(predicted_level),
        "predicted_item": {"visible": bool(pd.notna(predicted_level))},
        "count_axis": {"axis_label": PlainText(count_title)},
        "count_range": {"start": -0.03 * max_count, "end": 1.18 * max_count},
        "level_range": {"start": level_count - 0.4, "end": -0.6},
    }
