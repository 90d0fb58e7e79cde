"""The scores of the latest rows of a monitored file, in order of arrival."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

from .scene import Scene
from .style import BLUE, ORANGE, RED, add_hover_tool, create_figure


def create_arrivals_scene(scores: np.ndarray, labels: Sequence[str], row_count: int, threshold: float) -> Scene:
    """Return a scene of `scores`, which are those of the last of `row_count` rows."""
    row_numbers = np.arange(row_count - len(scores), row_count, dtype=float) + 1
    row_data = {"x": row_numbers, "y": scores, "label": np.array(labels, object)}

    def get_source_properties(row_mask: np.ndarray) -> dict:
        return {
            "data": {
                name: values[row_mask].tolist() if name == "label" else values[row_mask]
                for name, values in row_data.items()
            }
        }

    properties = {
        "rows": get_source_properties(np.ones(len(scores), bool)),
        "flagged": get_source_properties(scores > threshold),
        "threshold": {"data": {"x": row_numbers[[0, -1]], "y": np.full(2, threshold)}},
    }
    return Scene("arrivals", _create_chart, properties)


def _create_chart() -> figure:
    chart = create_figure("new rows, in order of arrival", "score", height=220)
    sources = {name: ColumnDataSource({"x": (), "y": ()}, name=name) for name in ("rows", "flagged", "threshold")}
    chart.line(source=sources["threshold"], color=RED, line_dash="dashed")
    chart.line(source=sources["rows"], color=BLUE, alpha=0.7)
    row_points = chart.scatter(source=sources["rows"], size=2.5, color=BLUE, line_color=None)
    flagged_points = chart.scatter(source=sources["flagged"], size=7, color=ORANGE)
    add_hover_tool(chart, [row_points, flagged_points], [("row", "@label"), ("score", "@y")])
    return chart
