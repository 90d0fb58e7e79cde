"""Fitting a baseline: which columns wander, and each chart's limit from held-out blocks of time."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy import fft
lazy from scipy.special import stdtrit

from ..kernels.monitoring.charts import (
    CONTINUES,
    FAMILIES,
    FAST_MEAN,
    INNOVATION,
    LEVEL,
    PARTNERS,
    SINGLE,
    SLOW_MEAN,
    SPREAD,
    STATISTIC_COUNT,
)
from .baseline import Baseline, ChartState
from .config import MONITORING_CONFIG
from .regressions import build_features, fit_regressions, shift_rows

_MIN_VALUE_COUNT = 30
_MIN_LIMIT = 1e-6  # in standard deviations of the column, for a relation that is exact
_ROUNDING_ERROR_COUNT = 8
_MAX_RUN_FRACTION = 0.05  # a column that rests for more of the reference is never stuck
_MAX_REPEAT_FRACTION = 0.9  # nor is one that repeats its value in more of the steps


class Reference(NamedTuple):
    """Reference rows, ordered by series and time."""

    values: np.ndarray
    breaks: np.ndarray
    times: np.ndarray
    series_ids: np.ndarray
    group_ids: np.ndarray

    def take(self, selection: np.ndarray) -> Reference:
        return Reference(*(part[selection] for part in self))

    def assign_blocks(self, block_count: int) -> np.ndarray:
        """Return each row's block of time. The blocks have about equal numbers of rows."""
        return np.searchsorted(np.sort(self.times), self.times) * block_count // len(self.times)


def has_serial_dependence(reference: Reference) -> bool:
    """Whether the ranks of any column correlate with those of the row before, within their series and groups."""
    ranks = pd.DataFrame(reference.values).rank().to_numpy()
    ranks = _subtract_means(_subtract_means(ranks, reference.series_ids), reference.group_ids)
    products = ranks * shift_rows(ranks, reference.breaks)
    correlations = np.nansum(products, axis=0) / np.maximum(np.nansum(ranks**2, axis=0), 1)
    chance_levels = 4 / np.sqrt(np.maximum(_count_values(products), 1))
    return bool((correlations > np.maximum(chance_levels, MONITORING_CONFIG.min_autocorrelation)).any())


def fit_baseline(reference: Reference, false_alarm_rate: float) -> Baseline:
    """Fit the charts. At most `false_alarm_rate` of the held-out rows are beyond any limit."""
    config, breaks = MONITORING_CONFIG, reference.breaks
    values = _mask_glitches(reference.values.astype(np.float64), breaks)
    column_count, blocks = values.shape[1], reference.assign_blocks(config.block_count)
    centres = _compute_means(values)
    scales = np.sqrt(_compute_means((values - centres) ** 2))
    is_varying = np.fmax.reduce(values) > np.fmin.reduce(values)
    scales[~(is_varying & np.isfinite(scales)) | (_count_values(values) < _MIN_VALUE_COUNT)] = np.nan
    levels = (values - centres) / scales
    # What the user's groups explain, such as the seasons with by="time.month", is no wandering.
    is_wandering = _find_wandering(_subtract_means(levels, reference.group_ids), reference, blocks)
    is_wandering |= _find_monotonic(levels, breaks)
    features = build_features(levels, breaks, is_wandering)
    correlation_times = _compute_correlation_times(levels)

    no_limits = np.full((len(FAMILIES) * column_count, STATISTIC_COUNT), np.inf)
    regressions = fit_regressions(features, correlation_times)
    run_limits = _compute_max_run_lengths(levels, breaks)
    baseline = Baseline(centres, scales, scales, is_wandering, *regressions, no_limits, no_limits, run_limits)
    statistics, state = np.full((len(values), *no_limits.shape), np.nan), ChartState.create(column_count)
    block_baselines = {
        block: baseline._replace(
            **fit_regressions(features.compress(blocks != block, axis=1), correlation_times)._asdict()
        )
        for block in np.unique(blocks)
    }
    for rows in np.split(np.arange(len(values)), np.flatnonzero(np.diff(blocks)) + 1):
        span = slice(rows[0], rows[-1] + 1)
        block_baselines[blocks[span.start]].run(values[span], breaks[span], state, statistics[span])

    residuals = np.asfortranarray(statistics[:, :, SINGLE])
    is_charted = _select_charts(baseline, residuals, reference, blocks)
    rounding_errors = np.finfo(reference.values.dtype).eps * np.fmax.reduce(np.abs(values)) / scales
    min_limits = np.tile(np.fmax(_ROUNDING_ERROR_COUNT * rounding_errors, _MIN_LIMIT), len(FAMILIES))
    limits = np.where(is_charted, np.fmax(_compute_limits(statistics, is_charted.sum()), min_limits[:, None]), np.inf)
    limits = _add_margins(limits, residuals, is_wandering)
    deviations = np.sqrt(_compute_means(residuals**2))
    statistics /= limits
    held_out_ratios = np.fmax.reduce(np.abs(statistics, out=statistics).reshape(len(values), -1), axis=1, initial=0)
    limits *= max(1, np.quantile(held_out_ratios, 1 - false_alarm_rate))
    clip_bounds = np.fmax(config.clip_deviations * deviations[:, None], config.clip_limits * limits)
    baseline.variables[~is_charted.any(axis=1)] = -1
    innovation_scales = deviations[INNOVATION * column_count :] * scales
    return baseline._replace(limits=limits, clip_bounds=clip_bounds, innovation_scales=innovation_scales)


def _select_charts(baseline: Baseline, residuals: np.ndarray, reference: Reference, blocks: np.ndarray) -> np.ndarray:
    """By (regression, statistic), whether it is charted. `residuals` are the held-out ones."""
    column_count = len(baseline.is_wandering)
    has_values = (_count_values(residuals) >= _MIN_VALUE_COUNT) & (baseline.variables[:, 0] >= 0)
    is_charted = np.repeat(has_values, STATISTIC_COUNT).reshape(len(FAMILIES), column_count, STATISTIC_COUNT)
    is_charted[[LEVEL, PARTNERS], :, SPREAD] = False
    rows = slice(PARTNERS * column_count, INNOVATION * column_count)
    variables = baseline.variables[rows]
    # Two unrelated trends fit each other for a while, so their residual must be clearly stationary.
    has_trend = (baseline.is_wandering[variables] & (variables >= 0)).any(axis=1)
    is_unstable = _find_wandering(residuals[:, rows], reference, blocks, np.where(has_trend, 0.5, 1))
    is_charted[PARTNERS, is_unstable | (variables[:, 1] < 0)] = False
    return is_charted.reshape(-1, STATISTIC_COUNT)


def _compute_limits(statistics: np.ndarray, chart_count: int) -> np.ndarray:
    """A Student limit, which widens where few of the held-out values are independent, or else their own tail."""
    config, limits = MONITORING_CONFIG, np.empty(statistics.shape[1:])
    probability = config.tail_probability / max(chart_count, 1)
    for statistic in range(STATISTIC_COUNT):
        samples = np.asfortranarray(statistics[:, :, statistic])
        independent_counts = np.maximum(_count_values(samples) / _compute_correlation_times(samples, power=2), 3)
        centres = _compute_means(samples) if statistic == SPREAD else 0
        factors = -stdtrit(independent_counts, probability if statistic == SPREAD else probability / 2)
        student_limits = centres + factors * np.sqrt(_compute_means((samples - centres) ** 2))
        rank = math.ceil(config.limit_quantile * (len(samples) - 1))
        tails = np.partition(np.fmax(np.abs(samples.T), 0), rank)[:, rank]
        limits[:, statistic] = np.maximum(student_limits, tails)
    return limits


def _add_margins(limits: np.ndarray, residuals: np.ndarray, is_wandering: np.ndarray) -> np.ndarray:
    """The mean of a column that is noise about one level is known well. A persistent part may move much further."""
    config, margins = MONITORING_CONFIG, np.full(limits.shape, MONITORING_CONFIG.margin, float)
    means = slice(FAST_MEAN, SLOW_MEAN + 1)
    margins[np.flatnonzero(~is_wandering), means] = config.mean_margins
    limits, centred = limits * margins, residuals - _compute_means(residuals)
    lags = range(1, config.mean_lengths[0] + 1)
    covariances = np.mean([_compute_means(centred[lag:] * centred[:-lag]) for lag in lags], axis=0)
    limits[:, means] += config.persistence_deviations * np.sqrt(np.maximum(covariances, 0))[:, None]
    return limits


def _find_wandering(
    values: np.ndarray, reference: Reference, blocks: np.ndarray, tolerances: np.ndarray | float = 1
) -> np.ndarray:
    config, centred = MONITORING_CONFIG, _subtract_means(values, reference.series_ids)
    variances = _compute_means(centred**2)
    within_blocks = _subtract_means(values, reference.series_ids * config.block_count + blocks)
    differs = variances - _compute_means(within_blocks**2) > tolerances * config.max_block_fraction * variances
    step_count = len(values) / len(np.unique(reference.series_ids))
    # In a short reference, a daily cycle would count as a long memory.
    max_memory = tolerances * config.max_memory_fraction * max(step_count, 4 * config.min_step_count)
    return differs | (_compute_correlation_times(centred) > max_memory)


def _find_monotonic(levels: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    changes = levels - shift_rows(levels, breaks)
    return (np.count_nonzero(changes > 0, axis=0) >= _MIN_VALUE_COUNT) & ~(changes < 0).any(axis=0)


def _compute_correlation_times(values: np.ndarray, power: int = 1) -> np.ndarray:
    """Sum each column's autocorrelations, raised to `power`, over the lags on both sides up to the first negative."""
    row_count = len(values)
    padded_length = fft.next_fast_len(row_count + row_count // 4, real=True)
    centred = np.subtract(values.T, _compute_means(values)[:, None], order="C")
    centred[np.isnan(centred)] = 0
    centred /= np.maximum(np.sqrt(np.vecdot(centred, centred)), 1e-150)[:, None]  # so that float32 cannot overflow
    spectra = fft.rfft(centred.astype(np.float32), padded_length)
    correlations = fft.irfft(spectra * spectra.conj(), padded_length)[:, 1 : row_count // 4]
    return 1 + 2 * (correlations**power).sum(
        axis=1, dtype=float, where=np.logical_and.accumulate(correlations > 0, axis=1)
    )


def _mask_glitches(values: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """One wild reading in the reference must not widen the limits."""
    rises = values - shift_rows(values, breaks)
    falls = -np.roll(rises, -1, axis=0)
    heights = np.where(np.sign(rises) == np.sign(falls), np.minimum(np.abs(rises), np.abs(falls)), 0)
    bounds = MONITORING_CONFIG.glitch_ratio * np.quantile(np.nan_to_num(np.abs(rises)), 0.97, axis=0)
    return np.where((heights > bounds) & (bounds > 0), np.nan, values)


def _compute_max_run_lengths(levels: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    config, rows = MONITORING_CONFIG, np.arange(len(levels))[:, None]
    continues_run = (levels == np.roll(levels, 1, axis=0)) & (breaks == CONTINUES)[:, None]
    longest = (rows + 1 - np.maximum.accumulate(np.where(continues_run, 0, rows))).max(axis=0)
    limits = np.maximum(config.stuck_ratio * longest, config.min_stuck_length)
    # A break cuts a run short, so the length of one that fills much of its stretch is unknown.
    stretch_length = np.diff(np.flatnonzero(breaks != CONTINUES), append=len(levels)).max()
    rests = longest > min(_MAX_RUN_FRACTION * len(levels), stretch_length / 2)
    return np.where(rests | (continues_run.mean(axis=0) > _MAX_REPEAT_FRACTION), np.inf, limits)


def _subtract_means(values: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    if (group_ids == group_ids[0]).all():
        return values - _compute_means(values)
    return values - pd.DataFrame(values).groupby(group_ids).transform("mean").to_numpy()


def _count_values(values: np.ndarray) -> np.ndarray:
    return len(values) - np.isnan(values).sum(axis=0, dtype=np.int32)


def _compute_means(values: np.ndarray) -> np.ndarray:
    """Average each column's values; 0 for a column without any."""
    is_present = ~np.isnan(values)
    return values.sum(axis=0, where=is_present) / np.maximum(is_present.sum(axis=0, dtype=np.int32), 1)
