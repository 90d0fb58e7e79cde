"""A dimension of the rows as a plot axis, and the part of it that a zoomed plot shows."""

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import Range1d

from .style import format_axis_title, format_row_labels

_MAX_GAP_IN_STEPS = 3  # a line is interrupted between points that are further apart


class PlotAxis:
    """The plot coordinates of one dimension: its own values if possible, otherwise 0, 1, 2, ... with tick labels.

    Attributes
    ----------
    coordinates : ndarray
        The plot coordinate of each index along the dimension. A date is in milliseconds since 1970.
    order : ndarray
        The indices, by ascending coordinate.
    """

    def __init__(self, coordinate: xr.DataArray, require_even_spacing: bool) -> None:
        self.labels = index = coordinate.to_index()
        if isinstance(index, pd.DatetimeIndex):
            index = index.tz_localize(None)  # display local time, not UTC
        values = index.to_numpy()
        self.title = format_axis_title(coordinate.name, {coordinate.name: coordinate.attrs.get("units", "")})
        self.axis_type = "linear"
        self.tick_labels: dict[int, str] = {}
        if values.dtype.kind == "M":
            self.axis_type = "datetime"
            self.coordinates = (values - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
        elif values.dtype.kind in "iuf":
            self.coordinates = values.astype(float)
        else:
            self._use_ordinal_coordinates(values)
        # The pixels of an image have equal sizes, so unevenly spaced values would be drawn at wrong coordinates.
        if require_even_spacing and not self._is_evenly_spaced():
            self._use_ordinal_coordinates(values)
        self.order = np.argsort(self.coordinates, kind="stable")[: np.isfinite(self.coordinates).sum()]
        self._sorted_coordinates = self.coordinates[self.order]

    def find_window(self, start: float | None, end: float | None) -> np.ndarray:
        """Return the indices between two coordinates and one beyond each, in plot order. None gives all."""
        return self.order if start is None or end is None else self.order[self.find_ranks(start, end)]

    def find_ranks(self, start: float, end: float) -> slice:
        """Return the slice of `order` that `find_window` selects."""
        first_rank, stop_rank = np.searchsorted(self._sorted_coordinates, sorted((start, end))).tolist()
        return slice(max(first_rank - 1, 0), min(stop_rank + 1, len(self.order)))

    def get_extent(self, window: np.ndarray) -> tuple[float, float]:
        """Return the range of the coordinates in `window`, extended by half a mean step at each end."""
        half_step = np.ptp(self._sorted_coordinates[[0, -1]]) / max(len(self.order) - 1, 1) / 2 or 0.5
        return self.coordinates[window[0]] - half_step, self.coordinates[window[-1]] + half_step

    def create_range(self, name: str, padding_fraction: float = 0.0) -> Range1d:
        """Return the range of the whole axis. It is fixed, so that it does not follow the data of a zoomed plot."""
        start, end = self.get_extent(self.order)
        padding = padding_fraction * (end - start)
        return Range1d(start - padding, end + padding, name=name)

    def format_labels(self, indices: np.ndarray) -> list[str]:
        """Format the labels at `indices` along the dimension."""
        return format_row_labels(self.labels[indices])

    def _is_evenly_spaced(self) -> bool:
        even_grid = np.linspace(self.coordinates.min(), self.coordinates.max(), len(self.coordinates))
        half_step = (even_grid[1] - even_grid[0]) / 2
        return np.allclose(np.sort(self.coordinates), even_grid, rtol=0, atol=half_step)

    def _use_ordinal_coordinates(self, values: np.ndarray) -> None:
        self.axis_type = "linear"
        self.coordinates = np.arange(len(values), dtype=float)
        tick_indices = np.unique(np.linspace(0, len(values) - 1, 8).round().astype(int))
        tick_texts = map(str, pd.Index(values[tick_indices]).astype(str))
        self.tick_labels = dict(zip(tick_indices.tolist(), tick_texts, strict=True))


def find_outages(x_values: np.ndarray) -> np.ndarray:
    """Return the indices of the ascending `x_values` that follow a gap, which a line must not bridge."""
    intervals = np.diff(x_values)
    positive_intervals = intervals[intervals > 0]
    if len(positive_intervals) == 0:
        return np.arange(0)
    return 1 + np.flatnonzero(intervals > _MAX_GAP_IN_STEPS * np.median(positive_intervals))
