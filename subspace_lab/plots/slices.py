"""One HiCS slice: the rows inside it, and their conditional distribution against the marginal one."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, Row

from .live import make_displayable
from .style import GREY, ORANGE, add_legend, create_figure, downcast_coordinates, format_axis_title

BIN_COUNT = 25


def get_slice_data(frame: pd.DataFrame, reference: Hashable, slice_mask: np.ndarray) -> dict[str, dict[str, Any]]:
    """Return the data of the named sources of `plot_slice`, which are all that changes when the slice moves."""
    x_values = frame[reference].to_numpy(float)
    y_values = frame[_get_y_column(frame, reference)].to_numpy(float)
    return {
        "inside": {"x": x_values[slice_mask], "y": y_values[slice_mask]},
        "conditional": _compute_histogram(x_values, slice_mask),
    }


def plot_slice(
    frame: pd.DataFrame, reference: Hashable, slice_mask: np.ndarray, units: Mapping[Any, str] | None = None
) -> Row:
    """Draw a scatter plot and two histograms of the column `reference`.

    `frame` holds the subspace, and `slice_mask` marks the rows that meet the conditions on its other columns.
    """
    y_column = _get_y_column(frame, reference)
    x_values, y_values = frame[reference].to_numpy(float), frame[y_column].to_numpy(float)
    slice_data = get_slice_data(frame, reference, slice_mask)
    sources = {name: ColumnDataSource(data, name=name) for name, data in slice_data.items()}
    x_title = format_axis_title(reference, units or {})

    scatter_chart = create_figure(x_title, format_axis_title(y_column, units or {}), height=290)
    all_points = scatter_chart.scatter(
        downcast_coordinates(x_values), downcast_coordinates(y_values), size=4, color=GREY, alpha=0.4, line_color=None
    )
    slice_points = scatter_chart.scatter("x", "y", source=sources["inside"], size=5, color=ORANGE, line_color=None)
    add_legend(scatter_chart, [("all rows", all_points), ("in the slice", slice_points)])

    histogram_chart = create_figure(x_title, "share of rows (%)", height=290)
    histogram_chart.y_range.start = 0
    bar_options = {"top": "percentage", "bottom": 0, "fill_alpha": 0.5}
    marginal_source = ColumnDataSource(_compute_histogram(x_values, np.ones(len(x_values), bool)))
    marginal_bars = histogram_chart.quad(source=marginal_source, color=GREY, **bar_options)
    conditional_bars = histogram_chart.quad(source=sources["conditional"], color=ORANGE, **bar_options)
    add_legend(histogram_chart, [("all rows", marginal_bars), ("in the slice", conditional_bars)])
    return make_displayable(Row(children=[scatter_chart, histogram_chart], sizing_mode="stretch_width"))


def _get_y_column(frame: pd.DataFrame, reference: Hashable) -> Hashable:
    return next(name for name in frame.columns if name != reference)


def _compute_histogram(values: np.ndarray, row_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the percentages of the masked `values`, in bins that cover all `values`."""
    finite_mask = np.isfinite(values)
    bin_edges = np.histogram_bin_edges(values[finite_mask], BIN_COUNT)
    bin_counts, _ = np.histogram(values[row_mask & finite_mask], bin_edges)
    percentages = 100 * bin_counts / max(int(bin_counts.sum()), 1)
    return {"left": bin_edges[:-1], "right": bin_edges[1:], "percentage": percentages}
