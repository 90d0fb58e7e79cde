"""Rows projected onto a subspace: a scatter plot and, for more than two attributes, parallel coordinates."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bokeh.models import Column, ColumnDataSource, FixedTicker, GlyphRenderer, PlainText, UIElement
from bokeh.plotting import figure

from .levels import LevelAxis, is_categorical
from .ranges import get_range_properties
from .scene import ModelProperties, Scene
from .style import (
    PURPLE,
    RED,
    add_hover_tool,
    add_legend,
    add_selection_tools,
    count_legend_columns,
    create_figure,
    downcast_coordinates,
    format_axis_title,
    format_cell,
    format_row_labels,
    set_tick_labels,
    truncate_text,
)

MAX_ATTRIBUTES = 12  # axes of the parallel coordinates; further attributes are not drawn
MAX_LINES_PER_LAYER = 150  # more lines in the parallel coordinates would occlude each other
_MIN_EMPHASIZED_SIZE = 12  # a layer with markers of at least this size also gets thick lines
_JITTER_STEPS = {"x": 0.754878, "y": 0.569840}  # their multiples modulo 1 fill a square evenly
_STRIP_WIDTH = 0.6  # of the distance between two levels

type LevelAxes = dict[Hashable, LevelAxis]


@dataclass(frozen=True)
class Layer:
    """Rows that share a marker style and a legend entry. They are selectable only if `positions` is given."""

    name: str
    values: pd.DataFrame
    colour: str
    size: float = 4
    alpha: float = 0.5
    marker: str = "circle"
    positions: np.ndarray | None = None


class Prediction(NamedTuple):
    """The predicted value of one attribute, for the one row of the last layer."""

    name: Hashable
    value: Any  # a number or a level
    interval: tuple[float, float] | None


def plot_projection(layers: Sequence[Layer], attributes: Sequence[Hashable], units: Mapping[Any, str]) -> UIElement:
    """Draw a scatter plot of the first two `attributes` and, if there are more, parallel coordinates of all."""
    return create_projection_scene(layers, attributes, units).create_figure()


def create_projection_scene(
    layers: Sequence[Layer],
    attributes: Sequence[Hashable],
    units: Mapping[Any, str],
    prediction: Prediction | None = None,
    zoom_to_row: bool = False,
) -> Scene:
    """Return the figure of `plot_projection` as a `Scene`. The last layer is drawn on top.

    A categorical column gets an axis of levels, along which the points are jittered. With `zoom_to_row`, the last
    layer is one row and the one before has its neighbours, and the scatter plot is zoomed until they are distinct.
    """
    attributes = list(attributes)[:MAX_ATTRIBUTES]
    level_axes = _build_level_axes(layers, attributes, prediction)
    layer_values = [_compute_coordinates(layer.values, attributes, level_axes) for layer in layers]
    prediction_values = _locate_prediction(prediction, layers[-1], attributes, level_axes)
    all_values = np.vstack([*layer_values, prediction_values])
    column_minima, column_maxima = np.fmin.reduce(all_values), np.fmax.reduce(all_values)
    column_ranges = np.where(column_maxima > column_minima, column_maxima - column_minima, 1)

    def scale_values(values: np.ndarray) -> np.ndarray:
        return (values - column_minima) / column_ranges

    # Names of levels fit best along the vertical axis.
    scatter_indices = dict(zip("xy", range(len(attributes)), strict=False))
    if len(attributes) > 1 and attributes[0] in level_axes and attributes[1] not in level_axes:
        scatter_indices = {"x": 1, "y": 0}
    scatter_names = {axis_name: attributes[index] for axis_name, index in scatter_indices.items()}
    level_axis_names = tuple(axis_name for axis_name, name in scatter_names.items() if name in level_axes)

    properties = _get_label_properties(layers, scatter_names, level_axis_names, units, prediction)
    properties |= _get_layout_properties(attributes)
    for axis_name in level_axis_names:
        for model_name, values_by_property in (
            level_axes[scatter_names[axis_name]].get_tick_properties(axis_name).items()
        ):
            properties.setdefault(model_name, {}).update(values_by_property)
    for layer_index, (layer, values) in enumerate(zip(layers, layer_values, strict=True)):
        point_data = _compute_point_data(
            layer, values[:, list(scatter_indices.values())], scatter_names, level_axis_names
        )
        properties[f"points{layer_index}"] = {"data": point_data}
        properties[f"lines{layer_index}"] = {"data": _compute_segment_data(scale_values(values))}

    scatter_points = np.full((len(prediction_values), 2), 0.5)  # the middle of a single attribute's jitter
    scatter_points[:, : len(scatter_indices)] = prediction_values[:, list(scatter_indices.values())]
    layer_points = [
        np.column_stack([properties[f"points{layer_index}"]["data"][axis_name] for axis_name in "xy"]).astype(float)
        for layer_index in range(len(layers))
    ]
    is_zoomable = [zoom_to_row and name in scatter_names and name not in level_axis_names for name in "xy"]
    properties |= get_range_properties(layer_points, scatter_points, is_zoomable)
    for axis_name, name in scatter_names.items():
        axis_range = properties[f"{axis_name}_range"]
        if (axis_range["start"], axis_range["end"]) != (axis_range["reset_start"], axis_range["reset_end"]):
            properties[axis_name]["axis_label"] = PlainText(f"{format_axis_title(name, units)}, zoomed in")
    suspect_index = attributes.index(prediction.name) if prediction else 0
    parallel_heights = scale_values(prediction_values)[:, suspect_index]
    parallel_points = np.column_stack([np.full(len(prediction_values), suspect_index), parallel_heights])
    properties |= _get_prediction_properties("scatter", scatter_points)
    properties |= _get_prediction_properties("parallel", parallel_points)
    properties["level_names"] = {
        "data": _compute_level_label_data(layers[-1], scale_values(layer_values[-1]), attributes, level_axes)
    }

    def create_template() -> Column:
        charts = _create_scatter_plot(layers, level_axis_names), _create_parallel_coordinates(layers)
        return Column(*charts, sizing_mode="stretch_width")

    layer_styles = tuple(
        (layer.colour, layer.size, layer.alpha, layer.marker, layer.positions is None) for layer in layers
    )
    return Scene((layer_styles, level_axis_names), create_template, properties)


def compute_jitter(positions: np.ndarray, axis_name: str) -> np.ndarray:
    """Return an offset from 0 to 1 for each row. It depends only on the position, so undrawn rows have one too."""
    return (0.5 + positions * _JITTER_STEPS[axis_name]) % 1


def is_parallel_model(model_name: str) -> bool:
    """Return whether a named model of a projection's scene belongs to the parallel coordinates."""
    return model_name.startswith(("parallel", "attribute_", "lines", "level_names"))


def _build_level_axes(
    layers: Sequence[Layer], attributes: Sequence[Hashable], prediction: Prediction | None
) -> LevelAxes:
    level_axes = {}
    for name in attributes:
        columns = [layer.values[name] for layer in layers]
        if any(map(is_categorical, columns)):
            required_levels = list(columns[-1].dropna()) if len(columns[-1]) == 1 else []
            if prediction and prediction.name == name:
                required_levels.append(prediction.value)
            level_axes[name] = LevelAxis.from_columns(columns, required_levels)
    return level_axes


def _compute_coordinates(rows: pd.DataFrame, attributes: Sequence[Hashable], level_axes: LevelAxes) -> np.ndarray:
    columns = [
        level_axes[name].compute_positions(rows[name]) if name in level_axes else rows[name].to_numpy(float)
        for name in attributes
    ]
    return np.column_stack(columns)


def _locate_prediction(
    prediction: Prediction | None, row_layer: Layer, attributes: list[Hashable], level_axes: LevelAxes
) -> np.ndarray:
    """Return the row four times: as it is, with the predicted value, and with each limit of the interval."""
    if prediction is None:
        return np.empty((0, len(attributes)))
    name, value, interval = prediction
    coordinates = np.repeat(_compute_coordinates(row_layer.values, attributes, level_axes), 4, axis=0)
    position = level_axes[name].compute_positions([value])[0] if name in level_axes else value
    low, high = interval or (position, position)
    if low > high:  # an angle's interval that crosses zero is drawn up to the limit on the prediction's side
        low, high = (low, position) if position >= low else (position, high)
    coordinates[1:, attributes.index(name)] = position, low, high
    return coordinates


def _get_prediction_properties(chart_name: str, points: np.ndarray) -> ModelProperties:
    """Return the data for `_add_prediction_glyphs`, from the four points of `_locate_prediction` or from none."""
    x_values, y_values = points.T.astype(float)

    def get_segment_data(start: int, end: int) -> dict[str, Any]:
        starts, ends = slice(start, start + 1), slice(end, end + 1)
        return {"data": {"x0": x_values[starts], "y0": y_values[starts], "x1": x_values[ends], "y1": y_values[ends]}}

    return {f"{chart_name}_correction": get_segment_data(0, 1), f"{chart_name}_interval": get_segment_data(2, 3)}


def _add_prediction_glyphs(chart: figure) -> GlyphRenderer:
    """Draw the interval, and a dashed line from the suspect value to its prediction. Returns the latter's marker."""
    correction_source, interval_source = (
        ColumnDataSource({"x0": (), "y0": (), "x1": (), "y1": ()}, name=f"{chart.name}_{part}")
        for part in ("correction", "interval")
    )
    chart.segment(source=interval_source, color=PURPLE, alpha=0.5, line_width=6)
    chart.segment(source=correction_source, color=RED, line_width=1.5, line_dash="dashed")
    chart.scatter("x0", "y0", source=correction_source, marker="diamond", size=13, color=RED)
    return chart.scatter("x1", "y1", source=correction_source, size=11, color=PURPLE, line_color="white")


def _compute_level_label_data(
    layer: Layer, scaled_values: np.ndarray, attributes: Sequence[Hashable], level_axes: LevelAxes
) -> dict[str, Any]:
    """Return the levels of a layer of one row, as text for the parallel coordinates."""
    column_indices = [index for index, name in enumerate(attributes) if name in level_axes and len(layer.values) == 1]
    return {
        "x": np.array(column_indices, float),
        "y": scaled_values[:1, column_indices].ravel(),
        "text": [truncate_text(format_cell(layer.values[attributes[index]].iloc[0]), 14) for index in column_indices],
    }


def _create_scatter_plot(layers: Sequence[Layer], level_axis_names: Sequence[str]) -> figure:
    chart = create_figure("", "", height=340, zoom=True, name="scatter", x_range=(0, 1), y_range=(0, 1))
    chart.x_range.name, chart.y_range.name = "x_range", "y_range"
    chart.xaxis.ticker.desired_num_ticks = 5
    renderers = [
        chart.scatter(
            source=ColumnDataSource({"x": (), "y": (), "position": ()}, name=f"points{layer_index}"),
            size=layer.size,
            marker=layer.marker,
            color=layer.colour,
            alpha=layer.alpha,
            line_color=None,
            nonselection_alpha=0.12,
        )
        for layer_index, layer in enumerate(layers)
    ]
    add_hover_tool(chart, renderers, [])
    chart.hover.update(name="hover", formatters={"@x": "printf", "@y": "printf"})
    legend_renderers = [renderers[-1], _add_prediction_glyphs(chart), *reversed(renderers[:-1])]
    add_legend(chart, [("", renderer) for renderer in legend_renderers])
    row_item, prediction_item, *other_items = chart.legend.items
    prediction_item.name = "prediction_item"
    for layer_index, legend_item in enumerate(reversed([row_item, *other_items])):
        legend_item.name = f"legend_item{layer_index}"
    chart.xaxis.name = "x"
    chart.yaxis.name = "y"
    for axis_name in level_axis_names:
        chart.select_one({"name": axis_name}).ticker = FixedTicker(name=f"{axis_name}_ticker")
    if "x" in level_axis_names:
        chart.xaxis.major_label_orientation = 0.6
    chart.ygrid.name = "grid"
    chart.legend.name = "legend"
    selectable_renderers = [
        renderer for layer, renderer in zip(layers, renderers, strict=True) if layer.positions is not None
    ]
    if selectable_renderers:
        add_selection_tools(chart, selectable_renderers)
    return chart


def _create_parallel_coordinates(layers: Sequence[Layer]) -> figure:
    chart = create_figure("", "", height=150, x_range=(-0.4, 1), y_range=(-0.12, 1.12), name="parallel")
    set_tick_labels(chart.yaxis, {0: "lowest", 1: "highest"})
    chart.xaxis.ticker = FixedTicker(name="attribute_ticker")
    chart.xaxis.name = "attribute_axis"
    chart.x_range.name = "attribute_range"
    for layer_index, layer in enumerate(layers):
        is_emphasized = layer.size >= _MIN_EMPHASIZED_SIZE
        chart.segment(
            source=ColumnDataSource(_compute_segment_data(np.empty((0, 0))), name=f"lines{layer_index}"),
            color=layer.colour,
            alpha=layer.alpha if is_emphasized else 0.45 * layer.alpha,
            line_width=3 if is_emphasized else 1,
        )
    _add_prediction_glyphs(chart)
    chart.text(
        source=ColumnDataSource({"x": (), "y": (), "text": ()}, name="level_names"),
        x_offset=9,
        color="white",
        background_fill_color=RED,
        padding=(2, 0),
        text_baseline="middle",
        text_font_size="10px",
    )
    return chart


def _get_label_properties(
    layers: Sequence[Layer],
    scatter_names: Mapping[str, Hashable],
    level_axis_names: Sequence[str],
    units: Mapping[Any, str],
    prediction: Prediction | None,
) -> ModelProperties:
    """Return the axis titles, tooltips and legend entries of the scatter plot."""
    axis_titles = [format_axis_title(name, units) for name in scatter_names.values()]
    has_y_axis = len(axis_titles) > 1
    value_tooltips = [
        (title, f"@{axis_name}_level" if axis_name in level_axis_names else f"@{axis_name}{{%.6g}}")
        for title, axis_name in zip(axis_titles, scatter_names, strict=True)
    ]
    prediction_labels = [f"predicted {truncate_text(str(prediction.name), 14)}"] if prediction else []
    legend_labels = [*prediction_labels, *(layer.name for layer in layers if len(layer.values))]
    legend_items: ModelProperties = {
        f"legend_item{layer_index}": {"label": {"value": layer.name}, "visible": len(layer.values) > 0}
        for layer_index, layer in enumerate(layers)
    }
    return legend_items | {
        "prediction_item": {"label": {"value": "".join(prediction_labels)}, "visible": prediction is not None},
        "x": {"axis_label": PlainText(axis_titles[0])},
        "y": {"axis_label": PlainText(axis_titles[-1]), "visible": has_y_axis},
        "grid": {"visible": has_y_axis},
        "hover": {"tooltips": [("row", "@label"), *value_tooltips]},
        "legend": {"ncols": count_legend_columns(legend_labels)},
    }


def _get_layout_properties(attributes: Sequence[Hashable]) -> ModelProperties:
    """Return the heights of both charts, and the attribute axis of the parallel coordinates."""
    attribute_count = len(attributes)
    tick_labels = {tick: PlainText(truncate_text(str(name), 14)) for tick, name in enumerate(attributes)}
    rotate_labels = attribute_count > 4
    return {
        "scatter": {"height": 340 if attribute_count <= 2 else 270},
        "parallel": {"visible": attribute_count > 2, "height": 165 if rotate_labels else 115},
        "attribute_ticker": {"ticks": list(tick_labels)},
        "attribute_range": {"end": attribute_count - 0.6},
        "attribute_axis": {
            "major_label_overrides": tick_labels,
            "major_label_orientation": 0.6 if rotate_labels else 0.0,
        },
    }


def _compute_point_data(
    layer: Layer, values: np.ndarray, scatter_names: Mapping[str, Hashable], level_axis_names: Sequence[str]
) -> dict[str, Any]:
    """Levels, and the free axis beside a single attribute, get jitter. An emphasized layer's first row gets none."""
    is_emphasized = layer.size >= _MIN_EMPHASIZED_SIZE
    jitter_keys = np.arange(len(values)) if is_emphasized or layer.positions is None else layer.positions
    point_data: dict[str, Any] = {"label": format_row_labels(layer.values.index)}
    for column_index, axis_name in enumerate("xy"):
        jitter = compute_jitter(jitter_keys, axis_name)
        coordinates = values[:, column_index] if axis_name in scatter_names else jitter
        if axis_name in level_axis_names:
            coordinates = coordinates + _STRIP_WIDTH * (jitter - 0.5)
            point_data[f"{axis_name}_level"] = list(map(format_cell, layer.values[scatter_names[axis_name]]))
        point_data[axis_name] = downcast_coordinates(coordinates)
    if layer.positions is not None:
        point_data["position"] = layer.positions.astype(float)
    return point_data


def _compute_segment_data(scaled_values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the segments between adjacent axes for evenly spaced rows; none for at most two attributes."""
    row_count, attribute_count = scaled_values.shape
    line_count = min(row_count, MAX_LINES_PER_LAYER) if attribute_count > 2 else 0
    row_indices = np.linspace(0, row_count - 1, line_count).astype(int)
    y_values = scaled_values[row_indices].astype(np.float32)
    x_starts = np.tile(np.arange(attribute_count - 1, dtype=np.float32), line_count)
    return {"x0": x_starts, "x1": x_starts + 1, "y0": y_values[:, :-1].ravel(), "y1": y_values[:, 1:].ravel()}
