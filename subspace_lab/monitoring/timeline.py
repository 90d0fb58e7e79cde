"""The time and the series of each row, in a form that is the same for every batch."""

from collections.abc import Hashable
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..data.layout import Layout
from ..data.time_axis import build_time_axis, factorize_rows, infer_time_name
from ..data.timestamps import decode_compact_stamps
from ..errors import InputError
from ..kernels.monitoring.charts import CONTINUES, RESTARTS, SKIPS_STEPS
from .config import MONITORING_CONFIG

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_INTERVAL_QUANTILES = (0.1, 0.85, 0.98)
_MAX_EVEN_RATIO = 1.2  # of the first two of those quantiles


class RowTimes(NamedTuple):
    times: np.ndarray  # by row: seconds since 1970, or a numeric time's own values; NaN where missing
    series_ids: np.ndarray  # by row, an index into `series_keys`
    series_keys: list[tuple]  # the labels of each series
    labels: pd.Index  # the times as the user sees them
    label_indices: np.ndarray  # by row, an index into `labels`

    def take(self, rows: np.ndarray | slice) -> RowTimes:
        return RowTimes(
            self.times[rows], self.series_ids[rows], self.series_keys, self.labels, self.label_indices[rows]
        )


class Timeline(NamedTuple):
    """How the fitted rows follow one another. The names are part of the saved format."""

    time_name: Hashable | None = None
    series_names: tuple[Hashable, ...] = ()
    is_dated: bool = False
    long_interval: float = np.inf  # a long but regular one, such as a weekend
    max_interval: float = np.inf  # a longer one skips steps
    is_even: bool = False
    has_ties: bool = False  # whether consecutive rows often have the same time

    @classmethod
    def fit(cls, layout: Layout) -> Timeline:
        if layout.time_name is None:
            return cls()
        axis = build_time_axis(layout, layout.time_name)
        other_names = [name for dim in layout.dims if dim != axis.dim for name in layout.get_index(dim).names]
        # Labels that differ in most rows are identifiers, and tell no series apart.
        own_names = axis.series_labels.columns if axis.series_ids.max() < len(axis.series_ids) / 2 else ()
        timeline = cls(layout.time_name, (*own_names, *other_names), axis.is_dated)
        times = _convert_times(axis.labels)
        series_ids = axis.series_ids if len(own_names) else np.zeros(len(times), int)
        order = np.lexsort([times, series_ids])
        intervals = np.diff(times[order])[np.diff(series_ids[order]) == 0]
        if not (intervals > 0).any():
            return timeline
        short, long, longest = np.quantile(intervals[intervals > 0], _INTERVAL_QUANTILES, method="lower").tolist()
        has_ties = bool(np.mean(intervals == 0) > 1 - _INTERVAL_QUANTILES[-1])
        is_even = long < _MAX_EVEN_RATIO * short and not has_ties
        return timeline._replace(long_interval=long, max_interval=1.5 * longest, is_even=is_even, has_ties=has_ties)

    def read_times(self, layout: Layout) -> RowTimes:
        """Look the labels up by their fitted names, since what a small batch infers is arbitrary."""
        row_count, time_name = prod(layout.shape), self.time_name
        if time_name is not None and time_name not in layout.coords:
            time_name = infer_time_name(layout, min_length=1)
        labels, label_indices = _read_labels(layout, time_name) or (pd.Index([np.nan]), np.zeros(row_count, int))
        if not isinstance(labels, xr.CFTimeIndex | pd.PeriodIndex) and labels.dtype.kind not in "mMiuf":
            raise InputError(f"{time_name!r} must hold times, as in the fitted data, not {labels[0]!r}.")
        series_ids, series_keys = np.zeros(row_count, np.int64), list[tuple]([()])
        if self.series_names:
            missing_labels = pd.Index([""]), np.zeros(row_count, int)
            parts = [_read_labels(layout, name) or missing_labels for name in self.series_names]
            codes = {index: pd.factorize(names)[0][indices] for index, (names, indices) in enumerate(parts)}
            series_ids = factorize_rows(pd.DataFrame(codes))
            first_rows = np.unique(series_ids, return_index=True)[1]
            key_parts = (names[indices[first_rows]].astype(object).fillna("").tolist() for names, indices in parts)
            series_keys = list(zip(*key_parts, strict=True))
        return RowTimes(_convert_times(labels)[label_indices], series_ids, series_keys, labels, label_indices)

    def classify_intervals(self, intervals: np.ndarray) -> np.ndarray:
        """Return the breaks of `run_charts`. An interval is NaN or infinite where no row precedes."""
        breaks = np.full(len(intervals), RESTARTS, np.int8)
        breaks[intervals < MONITORING_CONFIG.outage_ratio * self.max_interval] = SKIPS_STEPS
        breaks[intervals < self.max_interval] = CONTINUES
        return breaks


def _read_labels(layout: Layout, name: Hashable | None) -> tuple[pd.Index, np.ndarray] | None:
    """Return the labels of a dimension or a coordinate, and each row's index into them; None if there is none."""
    rows = np.arange(prod(layout.shape))
    if name is None:
        return None
    if name in layout.dims:
        dim, labels = str(name), layout.get_index(str(name))
    elif name in layout.coords and (variable := layout.coords.variables[name]).ndim <= 1:
        if variable.ndim == 0:
            return variable.set_dims("row").to_index(), np.zeros_like(rows)
        dim, labels = str(variable.dims[0]), variable.to_index()
    else:
        return None
    return labels, rows if len(layout.dims) == 1 else np.unravel_index(rows, layout.shape)[layout.dims.index(dim)]


def _convert_times(labels: pd.Index) -> np.ndarray:
    if isinstance(labels, xr.CFTimeIndex):
        return labels.asi8 / _TICKS_PER_SECOND["us"]
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if labels.dtype.kind not in "mM":
        values = labels.to_numpy(float, na_value=np.nan)
        timestamps = decode_compact_stamps(values, min_digits=8)
        if timestamps is None:
            return np.where(np.isfinite(values), values, np.nan)
        labels = pd.DatetimeIndex(timestamps)
    # Whole seconds are converted apart from their fraction, so that every unit gives the same number.
    ticks_per_second = _TICKS_PER_SECOND[labels.unit]
    seconds, ticks = np.divmod(labels.asi8, ticks_per_second)
    return np.where(labels.isna(), np.nan, seconds + ticks / ticks_per_second)
