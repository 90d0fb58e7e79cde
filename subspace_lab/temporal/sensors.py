"""A stretch of a record as standardised series, one for each column of each station."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.scaling import compute_quantiles as compute_column_quantiles
from ..kernels.temporal.runs import summarize_changes, transpose_centred
from .config import TEMPORAL_CONFIG
from .frequent_spikes import Spikes, find_frequent_spikes
from .statistics import compute_means, compute_quantiles, sample_steps, standardize, take_changes, take_sample

_MAX_MAGNITUDE = 1e6  # in standard deviations; sums of squares of larger values would overflow
_MAX_FALL_FRACTION = 0.01  # of the changes of a running total, besides its resets
_MIN_STATE_LENGTH = 10  # a two-valued column that holds each value this long is a state, not a command
_MAX_LAG = 128
_MAX_WRAP_FRACTION = 0.002  # of the steps of an angle that can be treated as a number


class Clock(NamedTuple):
    """The times of consecutive steps."""

    times: np.ndarray  # ascending
    usual_step: float
    is_dated: bool  # whether times are seconds

    def find_starts(self) -> np.ndarray:
        """Mark the first step, and each step after an outage."""
        return np.diff(self.times, prepend=-np.inf) > TEMPORAL_CONFIG.outage_ratio * self.usual_step


@dataclass
class SensorSeries:
    """Arrays by (column, step), or by column."""

    values: np.ndarray  # float32, standardised; a running total is replaced by its increments
    centres: np.ndarray  # by (column, 1), in the user's units
    deviations: np.ndarray
    clock: Clock
    is_start: np.ndarray  # by step
    is_resting: np.ndarray  # at the lowest or highest value for a second step, as zero rain is
    resolutions: np.ndarray  # by (column, 1): the typical change times the fraction of ties; 0 if continuous
    is_total: np.ndarray
    is_wrapping: np.ndarray  # an angle that goes all round; it can only be tested for being stuck
    is_two_valued: np.ndarray
    is_measured: np.ndarray  # its windows are compared; not a constant, a command, or an angle that goes all round
    is_tested: np.ndarray  # for faults
    frequent_spikes: list[Spikes]  # NaN in `values`; their sizes are in the user's units

    @classmethod
    def prepare(cls, values: np.ndarray, periods: np.ndarray, clock: Clock) -> SensorSeries:
        """Prepare values by (step, column). `periods` is NaN for a column that is not an angle."""
        step_count, column_count = values.shape
        sample = values[sample_steps(step_count)].T.astype(np.float64, order="C")
        centres = np.nan_to_num(compute_column_quantiles(sample.T, [0.5])[0])
        series = np.empty((column_count, step_count), np.float32)
        transpose_centred(np.ascontiguousarray(values), centres, series)
        is_wrapping = np.zeros(column_count, bool)
        for column in np.flatnonzero(~np.isnan(periods)):
            period = periods[column]
            mean_vector = np.nansum(np.exp(2j * np.pi * sample[column] / period))
            centres[column] = np.angle(mean_vector) * period / (2 * np.pi)
            series[column] = (values[:, column] - centres[column] + period / 2) % period - period / 2
            is_wrapping[column] = np.mean(np.abs(np.diff(series[column])) > period / 2) > _MAX_WRAP_FRACTION

        is_resting, counts = np.empty(series.shape, bool), np.empty((column_count, 4), np.int64)
        summarize_changes(series, is_resting, counts)
        rise_counts, fall_counts, tie_counts, inner_counts = counts.T
        is_start, is_two_valued = clock.find_starts(), inner_counts == 0
        is_total = (fall_counts <= _MAX_FALL_FRACTION * rise_counts) & (rise_counts > 2) & ~is_two_valued
        for column in np.flatnonzero(is_total):
            increments = np.diff(values[:, column], prepend=np.nan)
            durations = np.maximum(np.diff(clock.times, prepend=np.nan) / clock.usual_step, 1)
            series[column] = np.where(is_start | (increments < 0), np.nan, increments / durations).clip(None, 1e30)
        is_tested = (rise_counts + fall_counts >= TEMPORAL_CONFIG.min_change_count) & ~is_total & ~is_two_valued
        is_measured = ~is_two_valued & ~is_wrapping
        for column in np.flatnonzero(is_two_valued & (rise_counts > 0)):
            is_high = series[column] > np.nanmin(series[column])
            is_measured[column] = min(is_high.sum(), (~is_high).sum()) > _MIN_STATE_LENGTH * rise_counts[column]

        medians, deviations = standardize(series)
        series -= medians
        with np.errstate(over="ignore"):
            series /= deviations
        np.clip(series, -_MAX_MAGNITUDE, _MAX_MAGNITUDE, out=series)
        steps = sample_steps(step_count - 1)
        changes = np.abs(take_changes(series, steps))
        centres = centres[:, None] + medians
        is_active = take_sample(is_resting).mean(axis=1) < TEMPORAL_CONFIG.max_resting_fraction
        frequent_spikes = []
        for spikes in find_frequent_spikes(series, changes, is_tested & ~is_wrapping & is_active):
            own = slice(spikes.column, spikes.column + 1)
            frequent_spikes.append(spikes._replace(sizes=spikes.sizes * deviations[spikes.column]))
            series[own, spikes.steps] = np.nan
            median, deviation = standardize(series[own])
            series[own] = ((series[own] - median) / deviation).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
            changes[own] = np.abs(take_changes(series[own], steps))
            centres[own] += median * deviations[own]
            deviations[own] *= deviation
        typical_changes = np.nan_to_num(compute_quantiles(np.where(changes > 0, changes, np.nan), 0.5)[0])
        resolutions = typical_changes * (tie_counts[:, None] / step_count).astype(np.float32)
        return cls(
            series, centres, deviations, clock, is_start, is_resting,
            resolutions, is_total, is_wrapping, is_two_valued, is_measured, is_tested, frequent_spikes,
        )  # fmt: skip

    @property
    def is_regressed(self) -> np.ndarray:
        return self.is_tested & ~self.is_wrapping

    def has_serial_dependence(self) -> bool:
        """Whether enough of the measured columns resemble their own past more than chance explains."""
        if not (is_level := self.is_measured & ~self.is_total).any():
            return bool(self.is_measured.any() and self.is_two_valued[~self.is_total].all())
        values = self.values[is_level].clip(-3, 3)
        values = np.nan_to_num(values - compute_means(values))
        spectra = np.square(np.abs(np.fft.rfft(values, 2 * values.shape[1])))
        covariances = np.fft.irfft(spectra)[:, : _MAX_LAG + 1]
        chance_levels = 4.5 / np.sqrt(np.maximum(np.count_nonzero(values, axis=1), 1))
        thresholds = np.maximum(TEMPORAL_CONFIG.min_autocorrelation, chance_levels) * covariances[:, 0]
        is_dependent = covariances[:, 1:].max(axis=1) > thresholds
        return bool(is_dependent.mean() >= TEMPORAL_CONFIG.min_dependent_fraction)
