"""Dropping the apparent faults that are a sensor's habit, or a change of the whole system."""

import numpy as np

from ..calibration.tails import TailModel
from .config import TEMPORAL_CONFIG
from .curves import mark_curve_effects
from .kinds import Fault, FaultKind
from .residuals import Residuals
from .sensors import SensorSeries

_JUMP_RATIO = 5  # to the sensor's usual change from step to step
_MIN_SHARED_JUMP_COUNT = 2  # other sensors that jump at a fault's edge
_MIN_SHARED_JUMP_FRACTION = 1 / 16  # and in a wide table, this fraction of them
_TAIL_STEP_COUNT = 8192


def select_faults(faults: list[Fault], sensors: SensorSeries, cycles: np.ndarray, residuals: Residuals) -> list[Fault]:
    """Select the faults of single sensors. `residuals` are those from before any but the stuck ones were masked."""
    if not faults:
        return faults
    config, step_count = TEMPORAL_CONFIG, len(sensors.is_start)
    columns, starts, stops, kinds, z_scores, _ = map(np.array, zip(*faults, strict=True))
    jump_sizes = np.full((len(cycles), 1), np.inf, np.float32)
    jump_sizes[residuals.columns] = _JUMP_RATIO * residuals.change_scales

    def find_jumps(steps: np.ndarray) -> np.ndarray:
        after, before = (
            sensors.values[:, indices] - cycles[:, indices]
            for indices in np.clip([steps, steps - 1], 0, step_count - 1)
        )
        return np.abs(after - before) > jump_sizes

    is_shared = np.zeros(len(faults), bool)
    min_shared_count = max(_MIN_SHARED_JUMP_COUNT, _MIN_SHARED_JUMP_FRACTION * len(residuals.columns))
    for edges in (starts, stops):
        has_jump = find_jumps(edges - 1) | find_jumps(edges) | find_jumps(edges + 1)
        has_jump[columns, np.arange(len(faults))] = False
        is_shared |= has_jump.sum(axis=0) >= min_shared_count

    is_habit = np.zeros(len(faults), bool)
    for column in np.unique(columns):
        own = np.flatnonzero(columns == column)
        if len(own) > min(config.max_peer_counts) and column in residuals.columns:
            ascending = np.sort(z_scores[own])
            peer_counts = len(own) - np.searchsorted(ascending, z_scores[own] / 2)
            jump_fraction = np.mean(np.abs(np.diff(sensors.values[column] - cycles[column])) > jump_sizes[column])
            max_peer_count = config.max_peer_counts[int(jump_fraction > config.max_calm_jump_fraction)]
            innovations = residuals.innovations[residuals.columns == column, :: max(step_count // _TAIL_STEP_COUNT, 1)]
            tail_bound = np.abs(TailModel.fit(innovations, 1.0).compute_bounds(np.log(step_count))).max()
            is_habit[own] = (peer_counts > max_peer_count) & (z_scores[own] < config.tail_bound_ratio * tail_bound)

    is_lasting = ~np.isin(kinds, (FaultKind.SPIKE, FaultKind.STUCK)) & ~is_shared & ~is_habit
    for column in np.intersect1d(columns[is_lasting], residuals.columns):
        own, index = np.flatnonzero(is_lasting & (columns == column)), np.searchsorted(residuals.columns, column)
        if residuals.predictions[index].any():
            own_faults = [faults[fault_index] for fault_index in own]
            is_habit[own] = mark_curve_effects(own_faults, residuals.predictions[index], residuals.levels[index])

    # A logger that freezes does so in all its channels, and may do so often.
    is_frozen = (kinds == FaultKind.STUCK) & (z_scores > config.decisive_z_score)
    return [faults[index] for index in np.flatnonzero(is_frozen | ~(is_shared | is_habit))]
