"""One sensor's readings around an event, with the band in which they were predicted."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bokeh.models import BoxAnnotation, ColumnDataSource, PlainText
from bokeh.plotting import figure

from .scene import ModelProperties, Scene
from .style import BLUE, GREY, ORANGE, RED, add_legend, create_figure, format_axis_title


class Trace(NamedTuple):
    """Arrays by step."""

    name: Hashable
    times: pd.Index
    values: np.ndarray
    lower_bounds: np.ndarray
    upper_bounds: np.ndarray
    is_in_event: np.ndarray


def create_trace_scene(trace: Trace, units: Mapping[Any, str]) -> Scene:
    """Draw the readings as a line, marked within the event, over the predicted band."""
    times, x_title, is_dated = _convert_times(trace.times)
    first, last = times[np.flatnonzero(trace.is_in_event)[[0, -1]]].tolist()
    # An area cannot have gaps, so the band is a set of polygons.
    has_band = ~np.isnan(trace.lower_bounds + trace.upper_bounds)
    runs = [slice(*run) for run in np.flatnonzero(np.diff(has_band, prepend=False, append=False)).reshape(-1, 2)]
    band = {
        "xs": [np.append(times[run], times[run][::-1]) for run in runs],
        "ys": [np.append(trace.lower_bounds[run], trace.upper_bounds[run][::-1]) for run in runs],
    }
    properties: ModelProperties = {
        "x": {"axis_label": PlainText(x_title) if x_title else None},
        "y": {"axis_label": PlainText(format_axis_title(trace.name, units))},
        "event": {"left": first, "right": last},
        "band": {"data": band},
        "readings": {"data": {"x": times, "y": trace.values}},
        "marks": {"data": {"x": times[trace.is_in_event], "y": trace.values[trace.is_in_event]}},
    }
    return Scene(("trace", is_dated), partial(_create_template, is_dated), properties)


def _create_template(is_dated: bool) -> figure:
    chart = create_figure("", "", height=210, zoom=True, x_axis_type="datetime" if is_dated else "linear")
    chart.xaxis.name = "x"
    chart.yaxis.name = "y"
    chart.add_layout(BoxAnnotation(name="event", fill_color=ORANGE, fill_alpha=0.1, line_color=None))
    band_source = ColumnDataSource({"xs": (), "ys": ()}, name="band")
    band = chart.patches(source=band_source, color=BLUE, fill_alpha=0.3, line_alpha=0.5)
    line = chart.line(source=ColumnDataSource({"x": (), "y": ()}, name="readings"), color=GREY, line_width=1.5)
    marks = chart.scatter(source=ColumnDataSource({"x": (), "y": ()}, name="marks"), color=RED, size=4)
    add_legend(chart, [("readings", line), ("in the event", marks), ("predicted", band)])
    return chart


def _convert_times(times: pd.Index) -> tuple[np.ndarray, str, bool]:
    """Return coordinates, the axis title, and whether they are Bokeh's dates: local milliseconds since 1970."""
    if isinstance(times, pd.DatetimeIndex):
        return times.tz_localize(None).as_unit("ms").to_numpy().astype(np.float64), "", True
    if times.dtype.kind in "iuf":
        return times.to_numpy(np.float64), str(times.name), False
    return np.arange(len(times), dtype=np.float64), f"step, from {times[0]}", False
