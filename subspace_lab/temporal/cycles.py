"""Daily and weekly cycles."""

import math

import numpy as np

from ..kernels.temporal.cycles import add_profiles
from .config import TEMPORAL_CONFIG
from .sensors import Clock
from .statistics import compute_means, compute_quantiles

CYCLE_SECONDS = (86_400, 7 * 86_400)
_MAX_PHASE_COUNT = 336
_MAX_CYCLE_COUNT = 32  # whose median is the profile
_MIN_PHASE_COUNT = 4


def compute_cycles(values: np.ndarray, clock: Clock) -> np.ndarray:
    """Return each series' cyclic part by (column, step); zero for a series that no cycle predicts."""
    config, cycles = TEMPORAL_CONFIG, np.zeros_like(values)
    seconds = clock.times
    for period in CYCLE_SECONDS if clock.is_dated else ():
        steps_per_cycle = round(period / clock.usual_step)
        if steps_per_cycle < _MIN_PHASE_COUNT or len(seconds) < config.min_cycle_count * steps_per_cycle:
            continue
        steps_per_phase = math.ceil(steps_per_cycle / _MAX_PHASE_COUNT)
        phase_count = steps_per_cycle // steps_per_phase
        positions = (seconds - seconds[0]) * (phase_count / period)
        slots = np.rint(positions).astype(np.int64)
        cycle_ids = slots // phase_count
        cycle_ids = cycle_ids[np.diff(cycle_ids, prepend=-1) > 0]
        cycle_ids = cycle_ids[np.linspace(0, len(cycle_ids) - 1, min(len(cycle_ids), _MAX_CYCLE_COUNT)).astype(int)]
        grid = cycle_ids * phase_count + np.arange(phase_count)[:, None]
        nearest = np.searchsorted(positions, grid - 0.5 / steps_per_phase).clip(None, len(seconds) - 1)
        folded = values.take(nearest, axis=1) - cycles.take(nearest, axis=1)  # by (column, phase, cycle)
        folded[:, slots[nearest] != grid] = np.nan
        folded -= compute_means(folded.transpose(0, 2, 1)).transpose(0, 2, 1)
        profiles = np.nan_to_num(compute_quantiles(folded, 0.5)[0])
        before, after = (
            compute_means(np.abs(part).reshape(len(values), -1))[:, 0] for part in (folded, folded - profiles)
        )
        # A median of m values lowers their mean absolute deviation by about 1 / m, even in noise.
        is_cyclic = after < before * (config.max_cycle_residual - 1 / len(cycle_ids))
        add_profiles(profiles[:, :, 0], np.flatnonzero(is_cyclic), positions, cycles)
    return cycles
