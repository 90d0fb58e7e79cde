"""The histogram of all rows' scores."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

from .style import BLUE, ORANGE, RED, add_legend, create_figure, set_tick_labels

BIN_COUNT = 80
_BAR_BOTTOM = 0.5  # below 1 on the logarithmic axis, so that a bin with one row is visible
_MAX_RANGE_RATIO = 8  # of the whole score axis to its part below the run's threshold


class ScoreHistogram:
    """A histogram of scores, from a NumPy or Dask array, that can be split at any threshold."""

    def __init__(self, scores: Any, threshold: float) -> None:
        min_score, max_score = float(np.nanmin(scores)), float(np.nanmax(scores))
        upper_edge = max_score
        if threshold > min_score:  # without clipping, one extreme score would put all others in a single bin
            upper_edge = min(max_score, min_score + _MAX_RANGE_RATIO * (threshold - min_score))
        self.is_clipped = upper_edge < max_score
        upper_edge = max(upper_edge, threshold)
        if upper_edge <= min_score:
            upper_edge = min_score + 1
        self.bin_edges = np.linspace(min(min_score, threshold), upper_edge, BIN_COUNT + 1)
        self.bin_counts = np.asarray(np.histogram(np.minimum(scores, self.bin_edges[-1]), self.bin_edges)[0])

    def get_source_data(self, threshold: float, row_score: float = np.nan) -> dict[str, dict[str, Any]]:
        """Return the data of the figure's named sources, split at `threshold` and with a marker at `row_score`."""
        filled_mask = self.bin_counts > 0
        left_edges, right_edges = self.bin_edges[:-1][filled_mask], self.bin_edges[1:][filled_mask]
        row_counts = self.bin_counts[filled_mask]
        below_mask, above_mask = left_edges < threshold, right_edges > threshold
        return {
            "ordinary": {
                "left": left_edges[below_mask],
                "right": np.minimum(right_edges[below_mask], threshold),
                "rows": row_counts[below_mask],
            },
            "flagged": {
                "left": np.maximum(left_edges[above_mask], threshold),
                "right": right_edges[above_mask],
                "rows": row_counts[above_mask],
            },
            "threshold": {"score": np.array([threshold])},
            "current_row": {"score": np.minimum([row_score], self.bin_edges[-1])},
        }

    def plot(self, threshold: float, live: bool = True) -> figure:
        """Draw the histogram. With `live`, it has a marker for the source "current_row"."""
        y_max = 1.5 * self.bin_counts.max(initial=1)
        x_title = "score (higher ones are in the last bar)" if self.is_clipped else "score"
        chart = create_figure(x_title, "rows", height=250, y_axis_type="log", y_range=(_BAR_BOTTOM, y_max))
        set_tick_labels(chart.yaxis, {10**power: f"{10**power:,}" for power in range(int(np.log10(y_max)) + 1)})
        sources = {name: ColumnDataSource(data, name=name) for name, data in self.get_source_data(threshold).items()}
        legend_entries = [
            (name, chart.quad(top="rows", bottom=_BAR_BOTTOM, color=colour, fill_alpha=0.7, source=sources[name]))
            for name, colour in (("ordinary", BLUE), ("flagged", ORANGE))
        ]
        chart.vspan(x="score", source=sources["threshold"], color=RED, line_width=2, line_dash="dashed")
        if live:
            row_marker = chart.scatter("score", 1, source=sources["current_row"], size=16, marker="diamond", color=RED)
            legend_entries.append(("this row", row_marker))
        add_legend(chart, legend_entries)
        return chart
