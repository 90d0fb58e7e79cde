"""Scores over their coordinates: a line plot along one dimension, or a heat map over two."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, CustomJSHover, GlyphRenderer, LinearColorMapper, Range1d
from bokeh.palettes import Viridis256
from bokeh.plotting import figure

from .axes import PlotAxis, find_outages
from .lasso import find_points_in_polygon
from .style import (
    GROUP_COLOURS,
    LABEL_SEPARATOR,
    ORANGE,
    RED,
    add_colour_bar,
    add_hover_tool,
    add_legend,
    add_selection_tools,
    create_figure,
    set_tick_labels,
)

MAX_LINE_BINS = 1500
MAX_MAP_BINS = 360  # along each side of a heat map
MAX_FLAGGED_POINTS = 3000
_LINE_COLOURS = [colour for colour in GROUP_COLOURS if colour not in (ORANGE, RED)]
_BLOCK_SIZE = 1_000_000  # scores in memory at a time
# `value` is the pointer's coordinate, and `format` is "x" or "y".
_BIN_LABEL_SCRIPT = """
const columnNames = [format, { x: "dw", y: "dh" }[format], `${format}_labels`];
const [start, size, labels] = columnNames.map((name) => source.data[name][0]);
return labels[Math.floor(((value - start) / size) * labels.length)] ?? "";
"""


def is_time_coordinate(coordinate: xr.DataArray) -> bool:
    """Return whether `coordinate` has a datetime or timedelta dtype, or "time" in its name."""
    return coordinate.dtype.kind in "Mm" or "time" in str(coordinate.name).lower()


def select_plot_dims(scores: xr.DataArray) -> list[str]:
    """Return the one or two dimensions to plot `scores` along, the horizontal one first; none for a plain table."""
    dims = [str(dim) for dim in scores.dims if scores.sizes[dim] > 1]
    time_dims = [dim for dim in dims if is_time_coordinate(scores[dim])]
    if len(dims) == 1:
        is_continuous = bool(time_dims) or scores[dims[0]].dtype.kind == "f"
        return dims if is_continuous else []
    if len(dims) == 2 and time_dims:
        return time_dims + [dim for dim in dims if dim not in time_dims]
    return list(reversed(dims[-2:]))  # (..., lat, lon) has lon on the horizontal axis


class ScoreField:
    """The visible scores, binned along `select_plot_dims(scores)`. Each bin is represented by its highest-scoring row.

    Attributes
    ----------
    shape : tuple of int
        The number of bins along each plotted dimension, the vertical one first.
    max_scores : ndarray
        The highest score of each bin, flattened; NaN for an empty bin.
    max_positions : ndarray
        The position of the row with that score; -1 for an empty bin.
    is_aggregated : bool
        Whether a bin holds several rows.
    """

    def __init__(self, scores: xr.DataArray) -> None:
        self.scores = scores
        self.dims = select_plot_dims(scores)
        has_few_series = scores.sizes[self.dims[-1]] <= len(_LINE_COLOURS)
        self.is_line_plot = len(self.dims) == 1 or (is_time_coordinate(scores[self.dims[0]]) and has_few_series)
        self._axes = [PlotAxis(scores[dim], require_even_spacing=not self.is_line_plot) for dim in self.dims]
        self._flat_scores = scores.data.reshape(-1)
        self.set_viewport(())
        self._min_score, self._max_score = self._visible_score_range

    def set_viewport(self, viewport: Sequence[float | None]) -> None:
        """Bin the rows inside `viewport` anew, from the full scores. See `LivePlot.viewport`."""
        self._windows = self._find_windows(viewport)
        max_bins = MAX_LINE_BINS if self.is_line_plot else MAX_MAP_BINS
        self._bin_counts = [min(max_bins, len(window)) for window in self._windows]
        bins_by_index = [np.zeros(len(axis.coordinates), int) for axis in self._axes]
        for bins, window, bin_count in zip(bins_by_index, self._windows, self._bin_counts, strict=True):
            bins[window] = np.arange(len(window)) * bin_count // len(window)
        self.shape = tuple(reversed(self._bin_counts))
        self.max_scores = np.full(np.prod(self.shape), np.nan)
        self.max_positions = np.full(np.prod(self.shape), -1.0)
        self._top_positions, self._top_scores = np.arange(0), np.empty(0)
        row_count, min_score = 0, np.inf
        for positions, block_scores in self._read_blocks(self._windows):
            axis_bins = [bins[indices] for bins, indices in zip(bins_by_index, self._unravel(positions), strict=True)]
            bin_indices = np.ravel_multi_index(axis_bins[::-1], self.shape)
            np.fmax.at(self.max_scores, bin_indices, block_scores)
            max_offsets = np.flatnonzero(block_scores == self.max_scores[bin_indices])
            self.max_positions[bin_indices[max_offsets]] = positions[max_offsets]
            self._update_top_rows(positions, block_scores)
            row_count += len(positions)
            min_score = np.fmin.reduce(block_scores, initial=min_score)
        self.is_aggregated = row_count > self.max_scores.size
        self._visible_score_range = min_score, np.fmax.reduce(self.max_scores)

    def get_point_data(self, positions: np.ndarray) -> dict[str, Any]:
        """Return the plot coordinates, scores and labels of the rows at `positions`, as a data source's columns."""
        positions = np.asarray(positions, int)
        row_scores = np.asarray(self._flat_scores[positions])
        axis_indices = list(zip(self._axes, self._unravel(positions), strict=True))
        coordinates = [axis.coordinates[indices] for axis, indices in axis_indices]
        label_parts = [axis.format_labels(indices) for axis, indices in axis_indices]
        return {
            "x": coordinates[0],
            "y": row_scores if self.is_line_plot else coordinates[1],
            "score": row_scores,
            "position": positions.astype(float),
            "label": list(map(LABEL_SEPARATOR.join, zip(*label_parts, strict=True))),
        }

    def get_flagged_data(self, threshold: float) -> dict[str, Any]:
        """Return the data of the source "flagged": the highest visible rows and bins above `threshold`."""
        highest_bins = np.argsort(-self.max_scores)[:MAX_LINE_BINS]
        bin_positions = self.max_positions[highest_bins[self.max_scores[highest_bins] > threshold]]
        return self.get_point_data(np.union1d(bin_positions, self._top_positions[self._top_scores > threshold]))

    def marks_all_flags(self, threshold: float) -> bool:
        """Return whether `get_flagged_data` has every visible row above `threshold`."""
        return len(self._top_scores) < MAX_FLAGGED_POINTS or not (self._top_scores > threshold).all()

    def get_source_data(self) -> dict[str, dict[str, Any]]:
        """Return the data of the named sources that draw the visible scores."""
        return self._get_line_data() if self.is_line_plot else {"image": self._get_image_data()}

    def find_lasso_rows(self, polygon: np.ndarray) -> np.ndarray:
        """Return the positions of all rows inside `polygon` in the line plot."""
        inside_positions = []
        for positions, block_scores in self._read_blocks(
            self._find_windows([polygon[:, 0].min(), polygon[:, 0].max()])
        ):
            x_values = self._axes[0].coordinates[self._unravel(positions)[0]]
            inside_positions.append(positions[find_points_in_polygon(x_values, block_scores, polygon)])
        return np.sort(np.concatenate(inside_positions))

    def plot(self, threshold: float, live: bool = True) -> figure:
        """Draw the line plot or the heat map.

        With `live`, rows can be clicked, and the source "current_row" accepts the `get_point_data` of one row.
        """
        # Without a kernel to bin the rows again, a zoom would present the bins as if they were rows.
        zoom = live or not self.is_aggregated
        chart, renderers_by_name = self._plot_lines(zoom) if self.is_line_plot else self._plot_heat_map(zoom)
        score_renderers = list(renderers_by_name.values())
        flagged_renderer = chart.scatter(
            source=ColumnDataSource(self.get_flagged_data(threshold), name="flagged"),
            size=7 if self.is_line_plot else 5,
            color=ORANGE,
            line_color="#402800",
            line_width=0.5,
        )
        row_source = ColumnDataSource(self.get_point_data(np.array([])), name="current_row")
        row_renderer = chart.scatter(source=row_source, size=16, marker="diamond", color=RED, line_color="white")
        legend_entries = [("flagged", flagged_renderer)]
        if live:
            legend_entries.append(("this row", row_renderer))
        legend_entries += [(name, renderer) for name, renderer in renderers_by_name.items() if name]
        add_legend(chart, legend_entries)
        chart.legend.ncols = 5
        if self.is_line_plot:
            add_hover_tool(chart, [*score_renderers, flagged_renderer], [("row", "@label"), ("score", "@score")])
        if live:
            add_selection_tools(chart, [*score_renderers, flagged_renderer], lasso=self.is_line_plot)
        return chart

    def _find_windows(self, viewport: Sequence[float | None]) -> list[np.ndarray]:
        x_start, x_end, y_start, y_end = [*viewport, None, None, None, None][:4]
        bounds = [(x_start, x_end), (None, None) if self.is_line_plot else (y_start, y_end)]
        return [axis.find_window(*axis_bounds) for axis, axis_bounds in zip(self._axes, bounds, strict=False)]

    def _read_blocks(self, windows: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions and the scores of the rows whose indices are in `windows`, block by block."""
        indices_by_dim = {dim: np.arange(size) for dim, size in self.scores.sizes.items()}
        indices_by_dim |= {dim: np.sort(window) for dim, window in zip(self.dims, windows, strict=True)}
        window_shape = tuple(map(len, indices_by_dim.values()))
        row_count = int(np.prod(window_shape))
        for block_start in range(0, row_count, _BLOCK_SIZE):
            offsets_by_dim = np.unravel_index(
                np.arange(block_start, min(block_start + _BLOCK_SIZE, row_count)), window_shape
            )
            dim_indices = [
                indices[offsets] for indices, offsets in zip(indices_by_dim.values(), offsets_by_dim, strict=True)
            ]
            positions = np.ravel_multi_index(dim_indices, self.scores.shape)
            is_contiguous = positions[-1] - positions[0] < len(positions)  # Dask reads a slice much faster
            selector = slice(positions[0], positions[-1] + 1) if is_contiguous else positions
            yield positions, np.asarray(self._flat_scores[selector])

    def _update_top_rows(self, positions: np.ndarray, block_scores: np.ndarray) -> None:
        positions, row_scores = np.r_[self._top_positions, positions], np.r_[self._top_scores, block_scores]
        top_count = min(MAX_FLAGGED_POINTS, len(row_scores))
        top_offsets = np.argpartition(-row_scores, top_count - 1)[:top_count]
        self._top_positions, self._top_scores = positions[top_offsets], row_scores[top_offsets]

    def _unravel(self, positions: np.ndarray) -> list[np.ndarray]:
        """Return the indices of the rows at `positions` along each plotted dimension."""
        indices_by_dim = np.unravel_index(positions, self.scores.shape)
        return [indices_by_dim[self.scores.dims.index(dim)] for dim in self.dims]

    def _get_line_data(self) -> dict[str, dict[str, Any]]:
        source_data = {}
        for line_index, positions in enumerate(self.max_positions.reshape(-1, self._bin_counts[0])):
            filled_mask = positions >= 0
            point_data = self.get_point_data(positions[filled_mask])
            line_values = np.full((2, len(positions)), np.nan)  # NaN interrupts the line at an empty bin
            line_values[:, filled_mask] = point_data["x"], point_data["y"]
            x_values, y_values = np.insert(line_values, find_outages(line_values[0]), np.nan, axis=1)
            source_data[f"points{line_index}"] = point_data
            source_data[f"line{line_index}"] = {"x": x_values, "y": y_values}
        return source_data

    def _get_image_data(self) -> dict[str, list]:
        image_data: dict[str, Any] = {
            "score": self.max_scores.reshape(self.shape),
            "position": self.max_positions.reshape(self.shape),
        }
        for axis, window, bin_count, (start_name, size_name) in zip(
            self._axes, self._windows, self._bin_counts, (("x", "dw"), ("y", "dh")), strict=True
        ):
            start, end = axis.get_extent(window)
            bin_edges = np.searchsorted(np.arange(len(window)) * bin_count // len(window), np.arange(bin_count + 1))
            first_labels, last_labels = (
                axis.format_labels(window[ranks]) for ranks in (bin_edges[:-1], bin_edges[1:] - 1)
            )
            bin_labels = [
                first if first == last else f"{first} to {last}"
                for first, last in zip(first_labels, last_labels, strict=True)
            ]
            image_data |= {start_name: start, size_name: end - start, f"{start_name}_labels": bin_labels}
        return {name: [value] for name, value in image_data.items()}

    def _create_chart(self, y_title: str, height: int, **figure_options: Any) -> figure:
        drawn_axes = self._axes[:1] if self.is_line_plot else self._axes
        for direction, axis in zip("xy", drawn_axes, strict=False):
            figure_options[f"{direction}_axis_type"] = axis.axis_type
            padding_fraction = 0.02 if self.is_line_plot else 0
            figure_options[f"{direction}_range"] = axis.create_range(f"{direction}_viewport", padding_fraction)
        chart = create_figure(drawn_axes[0].title, y_title, height=height, **figure_options)
        chart.xaxis.ticker.desired_num_ticks = 5
        for bokeh_axis, axis in zip((chart.xaxis, chart.yaxis), drawn_axes, strict=False):
            if axis.tick_labels:
                set_tick_labels(bokeh_axis, axis.tick_labels)
        return chart

    def _plot_lines(self, zoom: bool) -> tuple[figure, dict[str, GlyphRenderer]]:
        """Draw one line for each value of the second dimension, or a single unnamed line."""
        padding = 0.06 * (self._max_score - self._min_score) or 1
        y_range = Range1d(self._min_score - padding, self._max_score + padding)
        chart = self._create_chart("score", height=280, zoom=zoom, y_range=y_range)
        line_names = self._axes[1].format_labels(self._windows[1]) if len(self.dims) == 2 else [""]
        sources = {name: ColumnDataSource(data, name=name) for name, data in self.get_source_data().items()}
        renderers_by_name = {}
        for line_index, (line_name, colour) in enumerate(zip(line_names, _LINE_COLOURS, strict=False)):
            chart.line(source=sources[f"line{line_index}"], color=colour, alpha=0.7)
            renderers_by_name[line_name] = chart.scatter(
                source=sources[f"points{line_index}"], size=2.5, color=colour, line_color=None
            )
        return chart, renderers_by_name

    def _plot_heat_map(self, zoom: bool) -> tuple[figure, dict[str, GlyphRenderer]]:
        x_axis, y_axis = self._axes
        chart = self._create_chart(y_axis.title, height=380, zoom=zoom)
        chart.grid.visible = False
        low_score, high_score = np.nanquantile(self.max_scores, [0.01, 0.999])
        colour_mapper = LinearColorMapper(palette=Viridis256, low=low_score, high=high_score, nan_color=(0, 0, 0, 0))
        image_source = ColumnDataSource(self._get_image_data(), name="image")
        image_renderer = chart.image(
            image="score", x="x", y="y", dw="dw", dh="dh", source=image_source, color_mapper=colour_mapper
        )
        add_hover_tool(chart, [image_renderer], [(x_axis.title, "$x{x}"), (y_axis.title, "$y{y}"), ("score", "@score")])
        label_formatter = CustomJSHover(args={"source": image_source}, code=_BIN_LABEL_SCRIPT)
        chart.hover.formatters = {"$x": label_formatter, "$y": label_formatter}
        has_reduced_dims = any(size > 1 and dim not in self.dims for dim, size in self.scores.sizes.items())
        add_colour_bar(chart, colour_mapper, "highest score" if has_reduced_dims else "score")
        return chart, {"": image_renderer}
