"""Naming the kind of a fault from the shape of its residual."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..kernels.temporal.innovations import BLOCK_LENGTH
from ..kernels.temporal.scan import MIN_RAMP_LENGTH
from .candidates import MAX_SPIKE_LENGTH, Candidate
from .residuals import Residuals
from .statistics import compute_quantiles, compute_root_mean_square, take_sample

_LOUD_RATIO = 1.5  # innovations or changes this many times their usual size are larger than chance makes them
_MAX_NOISE_AUTOCORRELATION = -0.25  # of changes; those of independent noise have -0.5
_MIN_PATTERN_AUTOCORRELATION = 0.1
_MIN_COUPLING = 0.5  # the slope of the sensor's changes on the predicted ones, which is 1 while it follows them
_MIN_TREND_FRACTION = 0.7  # of the residual's energy, that a straight line explains in an offset or a drift
_MAX_JUMP_MISMATCH = 0.3  # between the jumps into and out of an offset


class FaultKind(IntEnum):
    """The values are those of the exported flag variables."""

    SPIKE = 1
    STUCK = 2
    OFFSET = 3
    DRIFT = 4
    DECOUPLED = 5
    NOISE = 6
    PATTERN = 7
    EXTREME = 8


class Fault(NamedTuple):
    column: int
    start: int
    stop: int
    kind: FaultKind
    z_score: float
    size: float  # in the user's units; the value of a stuck sensor


def encode_faults(faults: list[Fault]) -> np.ndarray:
    return np.array(faults, np.float64).reshape(-1, len(Fault._fields))


def decode_faults(encoded: np.ndarray) -> list[Fault]:
    return [
        Fault(int(column), int(start), int(stop), FaultKind(int(kind)), z_score, size)
        for column, start, stop, kind, z_score, size in encoded.tolist()
    ]


def classify_fault(candidate: Candidate, residuals: Residuals, values: np.ndarray) -> tuple[FaultKind, float]:
    """Return the kind and the size in standard deviations: of a drift at its end, and else the typical error.

    `values` is the sensor's own series.
    """
    index, start, stop = candidate.column_index, candidate.start, candidate.stop
    levels = residuals.levels[index]
    inside = levels[start:stop]
    positions = np.flatnonzero(~np.isnan(inside))
    jumps = [
        levels[inner] - levels[outer] if 0 <= outer < len(levels) else np.nan
        for inner, outer in ((start, start - 1), (stop - 1, stop))
    ]
    jump_in, jump_out = jumps
    known_jumps = [jump for jump in jumps if not np.isnan(jump)]
    if len(positions) <= MAX_SPIKE_LENGTH:
        return FaultKind.SPIKE, float(np.mean(known_jumps or inside[positions]))

    present, fractions = inside[positions].astype(np.float64), positions / (stop - start - 1)
    centred = fractions - fractions.mean()
    slope = centred @ present / (centred @ centred)
    first_level = present.mean() - slope * fractions.mean()
    detrended = present - first_level - slope * fractions
    is_trend = detrended @ detrended < (1 - _MIN_TREND_FRACTION) * (present @ present)

    blocks = residuals.log_magnitudes[index, start // BLOCK_LENGTH + 1 : stop // BLOCK_LENGTH]
    is_loud = 2 * np.count_nonzero(blocks > np.log(_LOUD_RATIO)) > np.count_nonzero(~np.isnan(blocks))
    if is_loud:
        own, predicted = values[start:stop][positions], residuals.predictions[index, start:stop][positions]
        own_ratio = 1.48 * np.median(np.abs(np.diff(own))) / residuals.change_scales[index, 0]
        changes = np.diff(present[2:-2])
        autocorrelation = changes[1:] @ changes[:-1] / max(changes @ changes, 1e-20)
        own_moves, predicted_moves = own[2:] - own[:-2], predicted[2:] - predicted[:-2]
        is_uncoupled = own_moves @ predicted_moves < _MIN_COUPLING * (predicted_moves @ predicted_moves)
        oscillates = autocorrelation > _MIN_PATTERN_AUTOCORRELATION and changes @ changes > 0.1 * (
            detrended @ detrended
        )
        if own_ratio > _LOUD_RATIO and autocorrelation < _MAX_NOISE_AUTOCORRELATION:
            return FaultKind.NOISE, compute_root_mean_square(detrended)
        if oscillates and not is_trend and (own_ratio > 2 or not is_uncoupled):
            return FaultKind.PATTERN, compute_root_mean_square(detrended)
        if is_uncoupled:
            return FaultKind.DECOUPLED, compute_root_mean_square(present)

    grows = abs(first_level) < 0.35 * abs(first_level + slope) and not abs(jump_in) > 0.5 * abs(jump_out)
    if candidate.is_ramp or (grows and is_trend and len(positions) >= MIN_RAMP_LENGTH):
        return FaultKind.DRIFT, float(slope if np.isnan(jump_out) else jump_out)
    max_mismatch = max(_MAX_JUMP_MISMATCH * max(abs(jump_in), abs(jump_out)), 10 * residuals.scales[index, 0])
    if not is_trend if candidate.is_noisy else abs(jump_in - jump_out) > max_mismatch and not is_loud:
        has_partners = residuals.predictions[index].any()
        return FaultKind.DECOUPLED if has_partners else FaultKind.PATTERN, compute_root_mean_square(present)
    # The level of a wandering residual says less about the offset than its edges do.
    baseline = (
        np.nan_to_num(compute_quantiles(take_sample(np.delete(levels, slice(start, stop))), 0.5)[0, 0])
        if stop - start < len(levels)
        else 0
    )
    size, is_wandering = (
        np.median(present) - baseline,
        compute_root_mean_square(detrended) > 5 * residuals.scales[index, 0],
    )
    is_lone = not residuals.predictions[index].any()
    return FaultKind.OFFSET, float(np.mean(known_jumps) if known_jumps and (is_wandering or is_lone) else size)
