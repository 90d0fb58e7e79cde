"""The time of each row of a layout, and the series that the row belongs to."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from .layout import Layout
from .timestamps import decode_compact_stamps

_NUMERIC_TIME_NAMES = ("time", "year", "date", "datetime", "timestamp", "ts")


@dataclass(frozen=True)
class TimeAxis:
    """A time coordinate. Each array has one element for each index along `dim`."""

    name: Hashable
    dim: str
    labels: pd.Index  # the times as the user sees them
    times: np.ndarray  # float64, NaN where missing: seconds since the earliest date, or a numeric time's own values
    series_labels: pd.DataFrame  # the other labels along `dim`, which distinguish the series
    series_ids: np.ndarray
    is_dated: bool  # whether `times` are seconds


def get_time_candidates(layout: Layout) -> dict[Hashable, str]:
    """Map each one-dimensional coordinate or index level that holds dates or numbers to its dimension, dates first."""
    dims: dict[Hashable, str] = {}
    for dim in layout.dims:
        dims |= dict.fromkeys(layout.get_index(dim).names, dim)
    for name, coordinate in layout.coords.items():
        if coordinate.ndim == 1 and name not in layout.dims:
            dims.setdefault(name, str(coordinate.dims[0]))
    dated = {name: dim for name, dim in dims.items() if _holds_dates(layout, name)}
    numeric = {name: dim for name, dim in dims.items() if name not in layout.coords or _holds_numbers(layout, name)}
    return dated | numeric


def infer_time_name(layout: Layout, min_length: int = 2) -> Hashable | None:
    """Return the first coordinate of at least `min_length` that holds dates, or numbers under a name such as "time"."""
    for name, dim in get_time_candidates(layout).items():
        is_time = _holds_dates(layout, name) or str(name).lower() in _NUMERIC_TIME_NAMES
        if is_time and layout.shape[layout.dims.index(dim)] >= min_length:
            return name
    return None


def build_time_axis(layout: Layout, name: Hashable) -> TimeAxis:
    """Build the axis of `name`, which must be one of `get_time_candidates(layout)`."""
    dim = get_time_candidates(layout)[name]
    index = layout.get_index(dim)
    series_labels = index.to_frame(index=False)
    if name in index.names:
        labels = index.get_level_values(index.names.index(name))
        series_labels = series_labels.drop(columns=name)
    else:
        labels = pd.Index(layout.coords[name].variable.to_index_variable().to_index(), name=name)
        if index.is_unique or labels.is_unique:  # the labels name single rows, or there is only one series
            series_labels = series_labels.iloc[:, :0]
    return TimeAxis(
        name,
        dim,
        labels,
        _convert_to_numbers(labels),
        series_labels,
        factorize_rows(series_labels),
        _holds_dates(layout, name),
    )


def compute_row_times(
    layout: Layout, positions: np.ndarray | None = None, name: Hashable | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the time (float64, as in `TimeAxis.times`) and the series id (int64) of each row; None without a time.

    Rows are in one series if all their labels besides the time are equal, such as a station or a grid cell.
    `positions` selects rows, by default all. `name` defaults to `layout.time_name`.
    """
    name = layout.time_name if name is None else name
    if name is None:
        return None
    axis = build_time_axis(layout, name)
    if positions is None and len(layout.shape) == 1:
        return axis.times, axis.series_ids
    if positions is None:
        positions = np.arange(np.prod(layout.shape))
    indices = list(np.unravel_index(positions, layout.shape))
    dim_index = layout.dims.index(axis.dim)
    step_indices = indices[dim_index]
    indices[dim_index] = axis.series_ids[step_indices]
    return axis.times[step_indices], np.ravel_multi_index(tuple(indices), layout.shape).astype(np.int64)


def factorize_rows(frame: pd.DataFrame) -> np.ndarray:
    """Number the distinct rows of `frame`, in order of appearance."""
    if frame.columns.empty:
        return np.zeros(len(frame), np.int64)
    return frame.groupby(list(frame.columns), dropna=False, sort=False, observed=True).ngroup().to_numpy()


def _holds_dates(layout: Layout, name: Hashable) -> bool:
    if name not in layout.coords:
        return False
    variable = layout.coords[name].variable
    if variable.dtype.kind == "O" and variable.size:
        first_value = variable[:1].to_numpy()[0]
        return isinstance(first_value, pd.Timestamp | pd.Period) or hasattr(first_value, "calendar")  # cftime
    return variable.dtype.kind in "mM"


def _holds_numbers(layout: Layout, name: Hashable) -> bool:
    return layout.coords[name].dtype.kind in "iuf"


def _convert_to_numbers(labels: pd.Index) -> np.ndarray:
    if isinstance(labels, xr.CFTimeIndex):
        return (labels.asi8 - labels.asi8.min()) / 1e6
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if labels.dtype.kind not in "mM":
        values = labels.to_numpy(float, na_value=np.nan)
        timestamps = decode_compact_stamps(values, min_digits=8)
        if timestamps is None:
            return values
        labels = pd.DatetimeIndex(timestamps)
    return np.where(labels.isna(), np.nan, (labels - labels.min()).total_seconds())
