"""Intervals in which a sensor's residual is shifted, or is larger than usual."""

from typing import NamedTuple

import numpy as np

from ..kernels.temporal.innovations import BLOCK_LENGTH
from ..kernels.temporal.scan import IS_RAMP, SIZE, START, STOP, Z_SCORE, accumulate_responses, scan_intervals
from .autoregression import Autoregression
from .config import TEMPORAL_CONFIG
from .residuals import Residuals
from .statistics import compute_deviations, compute_means, compute_quantiles, take_sample

MAX_SPIKE_LENGTH = 3
_SHIFT_LENGTH_PENALTY = 4.0  # slow variation is underestimated, so long shifts need more evidence
_NOISE_LENGTH_PENALTY = 1.0
_MIN_NOISE_BLOCK_COUNT = 4
_MIN_MAGNITUDE_SCALE = 0.15  # of a block's log magnitude; independent normal innovations give 0.25
_MAX_MAGNITUDE_LEVEL = 0.7
_EDGE_Z_RATIO = 4  # a shift this much more significant explains the large innovations that follow its edges
_EDGE_DECAY_LENGTH = 40
_TIGHT_SPREAD_RATIO = 6
_RAMP_MEDIAN = 0.75  # of its later half, relative to its height
_OUTLYING_RATIO = 4.5
_CHANCE_FRACTION = 0.1  # of ordinary steps, at most, are outlying by that ratio
_EDGE_LENGTH = 9
_SUSTAINED_FRACTION = 0.7
_MAX_MARGIN = 16


class Candidate(NamedTuple):
    column_index: int  # among the residuals' columns
    start: int
    stop: int
    z_score: float
    is_ramp: bool = False
    is_noisy: bool = False


def find_candidates(residuals: Residuals, is_start: np.ndarray) -> list[Candidate]:
    """Find each column's disjoint candidates. None spans a step at which `is_start` is set."""
    config, borders = TEMPORAL_CONFIG, np.append(np.flatnonzero(is_start), len(is_start))
    tails = np.nan_to_num(compute_quantiles(np.abs(take_sample(residuals.innovations)), 0.99)[0, :, 0])
    thresholds = np.maximum(config.tail_factor * tails.astype(np.float64), config.min_shift_z_score)
    shifts = _scan(residuals.autoregression, residuals.innovations, borders, thresholds, _SHIFT_LENGTH_PENALTY, True)

    block_borders = np.unique(borders // BLOCK_LENGTH)
    is_block_start = np.isin(np.arange(block_borders[-1]), block_borders)
    autoregression = Autoregression.fit(residuals.log_magnitudes, is_block_start, _MAX_MAGNITUDE_LEVEL)
    innovations = autoregression.compute_innovations(residuals.log_magnitudes)
    innovations /= np.fmax(compute_deviations(take_sample(innovations)), _MIN_MAGNITUDE_SCALE)
    thresholds = np.full(len(innovations), config.min_noise_z_score)
    noises = _scan(autoregression, innovations, block_borders, thresholds, _NOISE_LENGTH_PENALTY, False)

    candidates = []
    for index, (shift_intervals, noise_intervals) in enumerate(zip(shifts, noises, strict=True)):
        column_candidates = _select_shifts(residuals, index, shift_intervals) if len(shift_intervals) else []
        for noise in _select_noises(residuals, index, noise_intervals):
            segment = np.searchsorted(borders, (noise.start + noise.stop) // 2, side="right")
            start, stop = np.clip([noise.start, noise.stop], borders[segment - 1], borders[segment]).tolist()
            column_candidates = _merge_noise(column_candidates, noise._replace(start=start, stop=stop), residuals)
        candidates += column_candidates
    return candidates


def _scan(
    autoregression: Autoregression,
    innovations: np.ndarray,
    borders: np.ndarray,
    thresholds: np.ndarray,
    length_penalty: float,
    allows_negative: bool,
) -> list[np.ndarray]:
    """Return each column's intervals by (interval, field), the most significant first."""
    gradients, responses = autoregression.apply_transpose(innovations), autoregression.compute_responses()
    intervals = []
    for gradient, threshold, *response in zip(gradients, thresholds, *responses, strict=True):
        sums = accumulate_responses(*response)
        found = scan_intervals(gradient, sums, borders, threshold, length_penalty, allows_negative)
        intervals.append(found[np.argsort(-found[:, Z_SCORE], kind="stable")])
    return intervals


def _select_shifts(residuals: Residuals, index: int, intervals: np.ndarray) -> list[Candidate]:
    """Select disjoint shifts that matter, the most significant first."""
    config, candidates = TEMPORAL_CONFIG, []
    min_sizes = config.min_shift_size * np.minimum(config.decisive_z_score / intervals[:, Z_SCORE], 1)
    intervals = intervals[np.abs(intervals[:, SIZE]) * residuals.scales[index] > min_sizes]
    while len(intervals):
        start, stop = int(intervals[0, START]), int(intervals[0, STOP])
        present = start + np.flatnonzero(~np.isnan(residuals.levels[index, start:stop]))
        is_spike = 0 < len(present) <= MAX_SPIKE_LENGTH
        if is_spike or (len(present) and _is_sustained(residuals, index, present, intervals[0])):
            z_score, is_ramp = float(intervals[0, Z_SCORE]), bool(intervals[0, IS_RAMP])
            candidates.append(Candidate(index, int(present[0]), int(present[-1]) + 1, z_score, is_ramp))
            intervals = _drop_overlapping(intervals)
        else:  # a part of a shift that is too small must not pass by chance
            shared_counts = np.minimum(intervals[:, STOP], stop) - np.maximum(intervals[:, START], start)
            intervals = intervals[
                2 * shared_counts < np.maximum(intervals[:, STOP] - intervals[:, START], stop - start)
            ]
    return candidates


def _is_sustained(residuals: Residuals, index: int, present: np.ndarray, interval: np.ndarray) -> bool:
    """Whether medians confirm a shift, by its level or by its edges. A mean or an edge may stem from one spike."""
    config, levels, is_ramp = TEMPORAL_CONFIG, residuals.levels[index], bool(interval[IS_RAMP])
    sign, start, stop = np.sign(interval[SIZE]), present[0], present[-1] + 1
    inside, min_level = sign * levels[present[len(present) // 2 :] if is_ramp else present], config.min_shift_size
    if interval[Z_SCORE] > config.decisive_z_score:
        min_level = min(max(_TIGHT_SPREAD_RATIO * residuals.spreads[index, 0], config.min_tight_shift_size), min_level)
    if np.partition(inside, len(inside) // 2)[len(inside) // 2] > min_level * (_RAMP_MEDIAN if is_ramp else 1):
        return True

    # No jump can be seen at the ends of the record or beside a gap, where innovations are NaN.
    innovations = residuals.innovations[index]
    jump_in = np.nan if is_ramp else sign * innovations[start]
    jump_out = -sign * innovations[stop] if stop < len(levels) else np.nan
    if (
        not np.fmin(jump_in, jump_out) > config.min_shift_z_score
        or np.nansum([jump_in, jump_out]) < config.decisive_z_score
    ):
        return False
    edges = [(levels[stop : stop + _EDGE_LENGTH], inside[-_EDGE_LENGTH:])] if not np.isnan(jump_out) else []
    edges += [(levels[max(start - _EDGE_LENGTH, 0) : start], inside[:_EDGE_LENGTH])] if not np.isnan(jump_in) else []
    min_jump = _SUSTAINED_FRACTION * abs(interval[SIZE]) * residuals.scales[index, 0]
    return all(np.median(inner) - compute_quantiles(sign * outer, 0.5)[0, 0] > min_jump for outer, inner in edges)


def _select_noises(residuals: Residuals, index: int, intervals: np.ndarray) -> list[Candidate]:
    config, candidates = TEMPORAL_CONFIG, []
    while len(intervals):
        start, stop = int(intervals[0, START]), int(intervals[0, STOP])
        magnitudes = residuals.log_magnitudes[index, start:stop]
        large_count = np.count_nonzero(magnitudes > np.log(config.min_noise_ratio))
        if stop - start < _MIN_NOISE_BLOCK_COUNT or 2 * large_count <= np.count_nonzero(~np.isnan(magnitudes)):
            intervals = intervals[1:]
            continue
        # A block that the fault covers in part must be masked too, or its last wild value would pass for a jump.
        is_raised = np.append(residuals.log_magnitudes[index] > np.log(config.min_noise_ratio) / 2, False)
        start, stop = start - int(is_raised[start - 1]), stop + int(is_raised[stop])
        start, stop = refine_extent(residuals, index, start * BLOCK_LENGTH, stop * BLOCK_LENGTH)
        if compute_deviations(residuals.levels[index, start:stop])[0] > config.min_noise_size:
            candidates.append(Candidate(index, start, stop, float(intervals[0, Z_SCORE]), is_noisy=True))
        intervals = _drop_overlapping(intervals)
    return candidates


def refine_extent(residuals: Residuals, index: int, start: int, stop: int) -> tuple[int, int]:
    """Move the ends of a noisy interval to where the residual turns ordinary. Innovations blur them."""
    low, high = max(start - _MAX_MARGIN, 0), stop + _MAX_MARGIN
    levels, inside = residuals.levels[index, low:high], slice(start - low, stop - low)
    is_far = np.abs(np.diff(levels, append=np.nan)) > _OUTLYING_RATIO * residuals.scales[index]
    is_far[inside] |= np.abs(levels[inside]) > _OUTLYING_RATIO * residuals.spreads[index]
    if is_far[inside].mean() < 2 * _CHANCE_FRACTION:
        return start, stop
    sums = np.cumulative_sum(np.where(np.isnan(levels), 0, is_far - _CHANCE_FRACTION), include_initial=True)
    last = int(np.argmax(sums - np.minimum.accumulate(sums)))
    first = int(np.argmin(sums[:last]))
    # The step before a jump into the fault is itself ordinary.
    return low + first + bool(abs(levels[first]) < abs(levels[first + 1]) / 2), low + last


def _drop_overlapping(intervals: np.ndarray) -> np.ndarray:
    """Drop the first interval, and those that share its steps or the decay of its edges."""
    start, stop = intervals[0, [START, STOP]]
    margin = 2 + min(stop - start, _MAX_MARGIN)
    return intervals[(intervals[:, START] > stop + margin) | (intervals[:, STOP] < start - margin)]


def _merge_noise(candidates: list[Candidate], noise: Candidate, residuals: Residuals) -> list[Candidate]:
    """Add `noise`. Shifts that overlap it are the same fault, and the more significant one gives its extent."""
    overlapping = [
        shift
        for shift in candidates
        if shift.start < noise.stop + BLOCK_LENGTH and shift.stop > noise.start - BLOCK_LENGTH
    ]
    if not overlapping:
        return [*candidates, noise]
    shift = max(overlapping, key=lambda candidate: candidate.z_score)
    length_ratio = (shift.stop - shift.start) / (noise.stop - noise.start)
    if length_ratio > 1.5:  # a shift that is absent outside the noise only borrowed one of its wild values as an edge
        levels = residuals.levels[shift.column_index]
        outside = np.concatenate([levels[shift.start : noise.start], levels[noise.stop : shift.stop]])
        if (
            not abs(compute_means(outside)[0]) > TEMPORAL_CONFIG.min_shift_size / 2
            or not residuals.predictions[shift.column_index].any()
        ):
            length_ratio = 0
    is_edge_decay = length_ratio > (0 if noise.stop - noise.start < _EDGE_DECAY_LENGTH else 0.25)
    if shift.z_score > _EDGE_Z_RATIO * noise.z_score and is_edge_decay:
        return candidates
    merged = shift if shift.z_score > noise.z_score and length_ratio > 0.8 else noise
    merged = merged._replace(z_score=float(np.hypot(shift.z_score, noise.z_score)), is_noisy=True)
    return [*(candidate for candidate in candidates if candidate not in overlapping), merged]
