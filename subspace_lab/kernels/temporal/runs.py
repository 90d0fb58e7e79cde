"""Runs of equal values, and other summaries of the changes from step to step."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def find_runs(values: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return (start, stop, value count) of each run of two or more equal values. A missing value does not end one."""
    runs = np.empty((len(values) // 2 + 1, 3), np.int64)
    run_count = value_count = start = stop = 0
    for step in range(len(values) + 1):
        is_end = step == len(values) or is_start[step]
        if is_end or (values[step] != values[start] and not np.isnan(values[step])):
            if value_count > 1:
                runs[run_count, 0], runs[run_count, 1], runs[run_count, 2] = start, stop, value_count
                run_count += 1
            value_count = 0
        if step < len(values) and not np.isnan(values[step]):
            if value_count == 0:
                start = step
            value_count, stop = value_count + 1, step + 1
    return runs[:run_count]


@kernel
def transpose_centred(values: np.ndarray, centres: np.ndarray, centred: np.ndarray) -> None:
    """Write `values` by (step, column) to float32 by (column, step), subtracting `centres` at full precision first."""
    tile_length, limit = 64, 1e30
    for start in range(0, len(values), tile_length):
        for column in range(values.shape[1]):
            for step in range(start, min(start + tile_length, len(values))):
                value = values[step, column] - centres[column]
                centred[column, step] = limit if value > limit else -limit if value < -limit else value


@kernel
def summarize_changes(values: np.ndarray, is_resting: np.ndarray, counts: np.ndarray) -> None:
    """Mark the steps at which a series stays at its lowest or highest value, and count kinds of steps.

    `counts` gets, by column: rises, falls that do not reset to the lowest value, ties, and values between the limits.
    """
    for column in range(len(values)):
        own, low, high = values[column], np.float32(np.inf), np.float32(-np.inf)
        for step in range(len(own)):
            low = own[step] if own[step] < low else low
            high = own[step] if own[step] > high else high
        rise_count = fall_count = tie_count = inner_count = 0
        is_resting[column, 0] = False
        for step in range(1, len(own)):
            value, previous = own[step], own[step - 1]
            rise_count += value > previous
            fall_count += (value < previous) & (value - low > np.float32(0.1) * (previous - low))
            tie_count += value == previous
            inner_count += (value > low) & (value < high)
            is_resting[column, step] = (value == previous) & ((value == low) | (value == high))
        counts[column, 0], counts[column, 1] = rise_count, fall_count
        counts[column, 2], counts[column, 3] = tie_count, inner_count
