"""Evaluating periodic profiles."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def add_profiles(profiles: np.ndarray, columns: np.ndarray, positions: np.ndarray, cycles: np.ndarray) -> None:
    """Interpolate `profiles` by (column, phase) at `positions`, and add them to `columns` of `cycles`.

    A step's position is the non-negative, fractional number of phases since the first step.
    """
    phase_count, step_count = profiles.shape[1], len(positions)
    phases, fractions = np.empty(step_count, np.uint32), np.empty(step_count, np.float32)
    for step in range(step_count if len(columns) else 0):
        phase = int(positions[step])
        phases[step], fractions[step] = phase % phase_count, positions[step] - phase
    slopes = np.empty(phase_count, np.float32)
    for column in columns:
        profile, own = profiles[column], cycles[column]
        for phase in range(phase_count):
            slopes[phase] = profile[(phase + 1) % phase_count] - profile[phase]
        for step in range(step_count):
            own[step] += profile[phases[step]] + slopes[phases[step]] * fractions[step]
