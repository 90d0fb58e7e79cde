"""One time series: a map of its cell scores by time and sensor, above the traces of a few sensors.

Every part is aggregated anew for the visible time range, so a zoom ends at single rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.models import BoxZoomTool, Column, ColumnDataSource, LinearColorMapper, PlainText, Range1d
from bokeh.palettes import Viridis256
from bokeh.plotting import figure

from .axes import PlotAxis, find_outages
from .scene import ModelProperties
from .style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    add_hover_tool,
    add_legend,
    add_selection_tools,
    create_figure,
    set_tick_labels,
)

BIN_COUNT = 500
MAX_MAP_ROWS = 24  # of more sensors, those with the highest cell scores are shown
_STEP_SAMPLE_SIZE = 10_000  # steps from which the sampling interval is estimated
_LEFT_BORDER_PIXELS = 110  # equal for all charts, so that their time axes align
_TIME_AXIS_PIXELS = 35
_MAX_COLOUR_SCORE = 20  # a surprisal that no ordinary cell reaches


@dataclass(frozen=True)
class Trace:
    """One sensor in the visible steps. `prediction` has the columns lower bound, predicted value and upper bound."""

    values: np.ndarray
    flags: np.ndarray
    prediction: np.ndarray | None


def bin_steps(times: np.ndarray, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the stop index in the ascending `times` for each of `BIN_COUNT` equal time intervals.

    An interval that is shorter than a step gets the step that covers it. One in an outage stays empty.
    """
    bin_edges = np.linspace(start, end, BIN_COUNT + 1)
    edge_indices = np.searchsorted(times, bin_edges)
    first_indices, stop_indices = edge_indices[:-1].copy(), edge_indices[1:].copy()
    bin_centres = (bin_edges[:-1] + bin_edges[1:]) / 2
    half_step = np.median(np.diff(times[:_STEP_SAMPLE_SIZE])) / 2 if len(times) > 1 else 0
    covering_indices = np.searchsorted(times, bin_centres - half_step).clip(max=len(times) - 1)
    is_covered = (first_indices == stop_indices) & (np.abs(times[covering_indices] - bin_centres) <= half_step)
    first_indices[is_covered], stop_indices[is_covered] = covering_indices[is_covered], covering_indices[is_covered] + 1
    return first_indices, stop_indices


def get_map_data(times: np.ndarray, cell_scores: np.ndarray, start: float, end: float) -> dict[str, list]:
    """Return the source "map": the highest of the (step, sensor) `cell_scores` in each pixel.

    The `position` of a pixel is ``sensor_index * BIN_COUNT + bin_index``.
    """
    first_indices, stop_indices = bin_steps(times, start, end)
    bin_bounds = np.column_stack([first_indices, stop_indices]).ravel()
    # `reduceat` also reduces between the bins, and takes no index beyond the last step.
    image = np.fmax.reduceat(cell_scores.T, bin_bounds.clip(max=len(times) - 1), axis=1)[:, ::2].astype(np.float32)
    has_last_step = stop_indices == len(times)
    image[:, has_last_step] = np.fmax(image[:, has_last_step], cell_scores[-1, :, None])
    image[:, stop_indices == first_indices] = np.nan
    pixel_indices = np.arange(image.size, dtype=np.float32).reshape(image.shape)
    return {"score": [image], "position": [pixel_indices], "x": [start], "dw": [end - start]}


def get_trace_data(trace_index: int, trace: Trace, axis: PlotAxis, window: np.ndarray) -> dict[str, dict[str, Any]]:
    """Return the sources of one trace over the indices `window` of `axis`. A long one keeps each bin's extremes."""
    times = axis.coordinates[window]
    bin_starts = np.arange(len(times))
    if len(times) > 2 * BIN_COUNT:
        bin_starts = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], BIN_COUNT, endpoint=False)))
    bin_times, outage_indices = times[bin_starts], find_outages(times[bin_starts])

    def interrupt(values: np.ndarray) -> np.ndarray:
        return np.insert(values.astype(float), outage_indices, np.nan, axis=0)

    extremes = np.column_stack([reduce.reduceat(trace.values, bin_starts) for reduce in (np.fmin, np.fmax)])
    band_data: dict[str, Any] = dict.fromkeys(("left", "right", "bottom", "top"), ())
    predicted_data: dict[str, Any] = {"x": (), "y": ()}
    if trace.prediction is not None:
        lower_bounds, predicted_values, upper_bounds = trace.prediction.T
        half_width = np.median(np.diff(bin_times)) / 2 if len(bin_times) > 1 else 0
        band_data = {
            "left": bin_times - half_width,
            "right": bin_times + half_width,
            "bottom": np.fmin.reduceat(lower_bounds, bin_starts),
            "top": np.fmax.reduceat(upper_bounds, bin_starts),
        }
        if len(bin_starts) == len(times):
            predicted_data = {"x": interrupt(times), "y": interrupt(predicted_values)}

    def get_point_data(offsets: np.ndarray) -> dict[str, Any]:
        labels = axis.format_labels(window[offsets])
        return {"x": times[offsets], "y": trace.values[offsets], "label": labels}

    flagged_offsets = np.flatnonzero(trace.flags)
    if len(flagged_offsets) > 2 * BIN_COUNT:  # one mark for each bin
        _, first_offsets = np.unique(np.searchsorted(bin_starts, flagged_offsets, "right"), return_index=True)
        flagged_offsets = flagged_offsets[first_offsets]
    return {
        f"line{trace_index}": {"x": np.repeat(interrupt(bin_times), 2), "y": interrupt(extremes).ravel()},
        f"points{trace_index}": get_point_data(bin_starts if len(bin_starts) == len(times) else np.arange(0)),
        f"flagged{trace_index}": get_point_data(flagged_offsets),
        f"band{trace_index}": band_data,
        f"predicted{trace_index}": predicted_data,
    }


def get_title_properties(trace_titles: Sequence[str]) -> ModelProperties:
    """Return the properties that give the traces their titles."""
    return {f"title{trace_index}": {"text": PlainText(title)} for trace_index, title in enumerate(trace_titles)}


def plot_sensor_view(axis: PlotAxis, sensor_names: Sequence[str], trace_count: int) -> Column:
    """Draw the empty map and traces, for the `get_` functions of this module and the source "current_row"."""
    x_range = axis.create_range("x_viewport")
    row_source = ColumnDataSource({"x": ()}, name="current_row")
    charts = [_plot_map(axis, x_range, sensor_names)]
    charts += [_plot_trace(trace_index, axis, x_range) for trace_index in range(trace_count)]
    for chart in charts:
        chart.min_border_left = _LEFT_BORDER_PIXELS
        chart.xaxis.ticker.desired_num_ticks = 4
        chart.vspan(x="x", source=row_source, color=RED, line_width=1, line_dash="dashed")
        chart.select_one(BoxZoomTool).dimensions = "width"
        chart.toolbar.active_drag = chart.select_one(BoxZoomTool)
        if axis.tick_labels:
            set_tick_labels(chart.xaxis, axis.tick_labels)
    for chart in charts[1:-1]:  # the height goes to the traces
        chart.xaxis.visible = False
    charts[-1].height += _TIME_AXIS_PIXELS
    return Column(children=charts, sizing_mode="stretch_width")


def _plot_map(axis: PlotAxis, x_range: Range1d, sensor_names: Sequence[str]) -> figure:
    sensor_count = len(sensor_names)
    chart = create_figure(
        "",
        "",
        height=60 + 15 * sensor_count,
        title="Cell scores: yellow is surprising",
        zoom=True,
        x_axis_type=axis.axis_type,
        x_range=x_range,
        y_range=(sensor_count - 0.5, -0.5),
    )
    chart.grid.visible = False
    set_tick_labels(chart.yaxis, dict(enumerate(sensor_names)), max_length=15)
    colour_mapper = LinearColorMapper(palette=Viridis256, low=0, high=_MAX_COLOUR_SCORE, nan_color=(0, 0, 0, 0))
    source = ColumnDataSource(dict.fromkeys(("score", "position", "x", "dw"), ()), name="map")
    image_renderer = chart.image(
        image="score", x="x", y=-0.5, dw="dw", dh=sensor_count, source=source, color_mapper=colour_mapper
    )
    is_dated = axis.axis_type == "datetime"
    time_tooltips = [] if axis.tick_labels else [("near", "$x{%F %H:%M}" if is_dated else "$x")]
    add_hover_tool(chart, [image_renderer], [*time_tooltips, ("cell score", "@score")])
    chart.hover.formatters = {"$x": "datetime"} if is_dated else {}
    add_selection_tools(chart, [image_renderer], lasso=False)
    return chart


def _plot_trace(trace_index: int, axis: PlotAxis, x_range: Range1d) -> figure:
    def create_source(source_name: str, *column_names: str) -> ColumnDataSource:
        return ColumnDataSource(dict.fromkeys(column_names, ()), name=f"{source_name}{trace_index}")

    has_legend = trace_index == 0
    chart = create_figure(
        "",
        "",
        height=160 if has_legend else 135,
        title="sensor",
        zoom=True,
        x_axis_type=axis.axis_type,
        x_range=x_range,
    )
    chart.title.name = f"title{trace_index}"
    chart.yaxis.ticker.desired_num_ticks = 3
    band_source = create_source("band", "left", "right", "bottom", "top")
    band = chart.quad(source=band_source, fill_color=GREY, fill_alpha=0.3, line_color=None)
    predicted_line = chart.line(source=create_source("predicted", "x", "y"), color=GREY, line_dash="dotted")
    value_line = chart.line(source=create_source("line", "x", "y"), color=BLUE)
    points = chart.scatter(source=create_source("points", "x", "y", "label"), size=3, color=BLUE, line_color=None)
    flagged_points = chart.scatter(source=create_source("flagged", "x", "y", "label"), size=7, color=ORANGE)
    add_hover_tool(chart, [points, flagged_points], [("time", "@label"), ("value", "@y{%.6g}")])
    chart.hover.formatters = {"@y": "printf"}
    if has_legend:
        legend_entries = [("value", value_line), ("predicted", predicted_line), ("band", band)]
        add_legend(chart, [*legend_entries, ("flagged", flagged_points)])
        chart.legend.ncols = 4
    return chart
