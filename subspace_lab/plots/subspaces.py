"""The best subspaces of a running search, as a bar chart."""

from collections.abc import Hashable, Sequence

import numpy as np
from bokeh.models import ColumnDataSource, DataRange1d, PlainText
from bokeh.plotting import figure

from .scene import Scene
from .style import BLUE, add_hover_tool, create_figure, join_names, set_tick_labels, truncate_text

MAX_BARS = 10


def create_ranking_scene(ranked_subspaces: Sequence[tuple[Sequence[Hashable], float]]) -> Scene:
    """Return a scene with one bar for each (attributes, quality) pair whose quality is finite."""
    drawn_subspaces = [(names, quality) for names, quality in ranked_subspaces if np.isfinite(quality)][:MAX_BARS]
    bar_labels = [join_names(names) for names, _ in drawn_subspaces]
    bar_data = {
        "rank": list(range(len(drawn_subspaces))),
        "quality": [quality for _, quality in drawn_subspaces],
        "name": bar_labels,
    }
    padded_labels = bar_labels + [""] * (MAX_BARS - len(bar_labels))
    tick_labels = {rank: PlainText(truncate_text(label, 44)) for rank, label in enumerate(padded_labels)}
    return Scene(
        "subspaces", _create_bar_chart, {"bars": {"data": bar_data}, "names": {"major_label_overrides": tick_labels}}
    )


def _create_bar_chart() -> figure:
    chart = create_figure(
        "quality",
        "",
        height=280,
        title="The best subspaces so far",
        min_border_left=260,
        x_range=DataRange1d(start=0),
        y_range=(MAX_BARS - 0.4, -0.6),
    )
    chart.ygrid.visible = False
    chart.yaxis.name = "names"
    set_tick_labels(chart.yaxis, dict.fromkeys(range(MAX_BARS), ""))
    bar_source = ColumnDataSource({"rank": [], "quality": []}, name="bars")
    bar_renderer = chart.hbar(y="rank", right="quality", height=0.75, color=BLUE, fill_alpha=0.7, source=bar_source)
    add_hover_tool(chart, [bar_renderer], [("attributes", "@name"), ("quality", "@quality")])
    return chart
