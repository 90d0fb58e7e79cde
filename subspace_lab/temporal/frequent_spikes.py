"""Spikes in so many readings of a sensor that they would set its scale and its tail, as from a loose contact.

A gap in size separates them from the sensor's ordinary changes, whereas a heavy tail has changes of every size.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from .statistics import compute_means, compute_quantiles, sample_steps, standardize, take_sample

_USUAL_QUANTILE = 0.65  # of the absolute changes; each spike makes two of them large
_MIN_JUMP_FRACTION = 0.01  # of the changes; rarer spikes are left to the interval search
_MIN_JUMP_COUNT = 12
_GAP_RATIO = 2  # of the upper to the lower edge of the gap
_GAP_STARTS = 2.5 * 2 ** np.arange(0, 24, 0.25)  # the lower edges that are tried, in usual changes
_MAX_GAP_COUNT_RATIO = 0.15  # of the changes inside the gap to those above it
_LONG_MEDIAN_LENGTH = 15  # runs of spikes do not move this running median
_SHORT_MEDIAN_LENGTH = 5  # and this one follows ordinary peaks
_REFINEMENT_COUNT = 2
_MIN_SIZE = 2  # of the median spike, in standard deviations of the other readings
_MAX_MEAN_RUN_LENGTH = 1.4  # independent spikes in 15% of the readings have 1.18
_MAX_REMAINING_JUMP_RATIO = 0.2  # of the jumps that remain without the spikes, to the spikes
_MIN_UPWARD_FRACTION = 0.9  # of bursts
_MIN_BURST_TAIL_RATIO = 2.2  # of the 95% quantile of the sizes to their median; uniform sizes have at most 1.9
_MIN_BURST_SKEW_RATIO = 1.4  # of the distances of the sizes' 95% and 5% quantiles from their median
_MIN_SHAPE_COUNT = 30  # fewer sizes do not show whether they are skewed
_MIN_PARTNER_CORRELATION = 0.9
_MAX_SCHEDULE_SPREAD = 0.5  # the interquartile range of the intervals over their median; random times have 1.6
_SHARED_CHANGE_RATIO = 2.5  # to another sensor's usual change, for it to jump too


class Spikes(NamedTuple):
    """Arrays by spiking reading of one column."""

    column: int
    steps: np.ndarray
    sizes: np.ndarray  # in the units of the series
    z_scores: np.ndarray


def find_frequent_spikes(values: np.ndarray, changes: np.ndarray, is_eligible: np.ndarray) -> list[Spikes]:
    """Search the eligible columns of `values` by (column, step). `changes` is a sample of their absolute changes."""
    usual_changes, large_changes = compute_quantiles(changes, _USUAL_QUANTILE, 1 - _MIN_JUMP_FRACTION)[:, :, 0]
    has_jumps = large_changes > _GAP_RATIO * _GAP_STARTS[0] * usual_changes
    found = []
    for column in np.flatnonzero(is_eligible & has_jumps).tolist():
        ascending = np.sort(changes[column, ~np.isnan(changes[column])])
        # A coarsely rounded sensor usually does not change at all.
        usual_change = max(usual_changes[column], ascending[np.searchsorted(ascending, 0, side="right")])
        threshold = _find_gap(ascending, usual_change)
        if threshold is None:
            continue
        median_jump = float(np.median(ascending[ascending > threshold]))
        steps, sizes = _find_isolated_readings(values[column], threshold, median_jump)
        if not len(steps) or (usual_changes[column] == 0 and _are_state_changes(values[column], steps)):
            continue
        if not _are_bursts(values, column, steps, sizes) and not _are_shared(values, column, steps, usual_changes):
            found.append(Spikes(column, steps, sizes, np.abs(sizes) / usual_change))
    return found


def _find_gap(ascending: np.ndarray, usual_change: float) -> float | None:
    """Return the centre of the emptiest part of the lowest gap in the absolute changes, or None if there is no gap."""
    starts = usual_change * _GAP_STARTS
    start_ranks, stop_ranks = np.searchsorted(ascending, [starts, _GAP_RATIO * starts])
    jump_counts = len(ascending) - stop_ranks
    count_ratios = (stop_ranks - start_ranks + 1) / np.maximum(jump_counts, 1)
    is_gap = count_ratios <= _MAX_GAP_COUNT_RATIO
    is_gap &= jump_counts >= max(_MIN_JUMP_COUNT, _MIN_JUMP_FRACTION * len(ascending))
    if not is_gap.any():
        return None
    first = int(is_gap.argmax())
    stop = first + int(is_gap[first:].argmin())
    return float(np.sqrt(_GAP_RATIO) * starts[first + count_ratios[first : max(stop, first + 1)].argmin()])


def _find_isolated_readings(series: np.ndarray, threshold: float, median_jump: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps and errors of the readings farther than `threshold` from the running median.

    Both are empty unless those readings are large, mostly single, and the cause of most jumps.
    """
    steps = np.flatnonzero(~np.isnan(series))
    readings = series[steps]
    # The long median also cuts off ordinary peaks, so it replaces only the larger spikes.
    medians = median_filter(readings, _LONG_MEDIAN_LENGTH, mode="mirror")
    cleaned = np.where(np.abs(readings - medians) > max(threshold, median_jump / 2), medians, readings)
    for _ in range(_REFINEMENT_COUNT):
        is_spike = np.abs(readings - median_filter(cleaned, _SHORT_MEDIAN_LENGTH, mode="mirror")) > threshold
        if is_spike.all():
            return steps[:0], readings[:0]
        cleaned = np.interp(steps, steps[~is_spike], readings[~is_spike])
    sizes = (readings - cleaned)[is_spike]
    run_count = np.count_nonzero(np.diff(is_spike, prepend=False) & is_spike)
    remaining_jump_count = np.count_nonzero(np.abs(np.diff(cleaned)) > np.sqrt(_GAP_RATIO) * threshold)
    is_isolated = 0 < len(sizes) <= _MAX_MEAN_RUN_LENGTH * run_count
    if not is_isolated or remaining_jump_count > _MAX_REMAINING_JUMP_RATIO * run_count:
        return steps[:0], sizes[:0]
    if np.median(np.abs(sizes)) < _MIN_SIZE * standardize(cleaned[None])[1].item():
        return steps[:0], sizes[:0]
    return steps[is_spike], sizes


def _are_state_changes(series: np.ndarray, steps: np.ndarray) -> bool:
    """Whether most readings at `steps` are values that the sensor also holds for longer."""
    return bool(np.isin(series[steps], np.delete(series, steps)).mean() > 0.5)


def _are_bursts(values: np.ndarray, column: int, steps: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the spikes are upward, and have skewed sizes as traffic has or regular times as a scheduled job has."""
    if np.mean(sizes > 0) < _MIN_UPWARD_FRACTION:
        return False
    small_size, median_size, large_size = np.quantile(sizes, [0.05, 0.5, 0.95])
    if large_size > _MIN_BURST_TAIL_RATIO * median_size:
        return True
    intervals = np.diff(steps)
    low, median_interval, high = compute_quantiles(intervals[intervals > 1], 0.25, 0.5, 0.75)[:, 0]
    is_scheduled = high - low < _MAX_SCHEDULE_SPREAD * median_interval
    is_skewed = large_size - median_size > _MIN_BURST_SKEW_RATIO * (median_size - small_size)
    may_be_bursts = is_scheduled or is_skewed or len(steps) < _MIN_SHAPE_COUNT
    return bool(may_be_bursts and not _has_close_partner(values, column, steps))


def _has_close_partner(values: np.ndarray, column: int, spike_steps: np.ndarray) -> bool:
    """Whether another sensor correlates closely with `column` at the steps without spikes."""
    sample = values[:, np.setdiff1d(sample_steps(values.shape[1]), spike_steps)]
    sample = np.nan_to_num(sample - compute_means(sample))
    sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1e-20)
    return bool((np.abs(np.delete(sample @ sample[column], column)) > _MIN_PARTNER_CORRELATION).any())


def _are_shared(values: np.ndarray, column: int, steps: np.ndarray, usual_changes: np.ndarray) -> bool:
    """Whether another sensor jumps at most of `steps` too."""
    steps = take_sample(steps)
    changes = np.abs(values[:, steps] - values[:, np.maximum(steps - 1, 0)])
    shared_fractions = np.mean(changes > _SHARED_CHANGE_RATIO * usual_changes[:, None], axis=1)
    return bool((np.delete(shared_fractions, column) > 0.5).any())
