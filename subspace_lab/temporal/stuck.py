"""Runs of one value that are far longer than the series' other runs."""

import numpy as np

from ..kernels.temporal.runs import find_runs
from .config import TEMPORAL_CONFIG

_MIN_REST_COUNT = 20  # so many runs at the lower limit show how long the series usually rests there
_MAX_REST_FRACTION = 0.65  # a series that is at its limit more often is intermittent, like rain
_MAX_IDLE_FRACTION = 0.35  # of the other steps, that have the value of a run between the limits
_MIN_LIMIT_RUN_COUNT = 5
_MAX_BEYOND_FRACTION = 0.05
_MIN_GAP_RATIO = 0.1  # a limit this many usual changes from all other values is not approached gradually
_REST_LENGTH_RATIO = 10  # calms vary far more in length than other runs
_JUMP_RATIO = 2  # a change this many times the 90% quantile of the changes is a jump


def find_stuck_runs(values: np.ndarray, is_start: np.ndarray) -> list[tuple[int, int, float]]:
    """Return (start, stop, z-score) of the stuck runs of one series.

    A series may rest at its lowest or highest value, as rain, radiation and humidity do, so those runs are compared
    only with one another.
    """
    config = TEMPORAL_CONFIG
    # Each value of a run but the first follows an equal or a missing one.
    if np.count_nonzero((values[1:] == values[:-1]) | np.isnan(values[:-1])) < config.min_stuck_length - 1:
        return []
    runs = find_runs(values, is_start)
    starts, stops, lengths = runs.T
    if not len(runs) or lengths.max() < config.min_stuck_length:
        return []
    present = values[~np.isnan(values)]
    changes = np.abs(np.diff(present))
    changes = changes[changes > 0]
    if len(changes) < config.min_change_count:
        return []

    limits = _find_limits(present, values[starts[lengths >= config.min_stuck_length]])
    is_inner = ~np.isin(values[starts], list(limits))
    single_count = np.count_nonzero(~np.isin(present, list(limits))) - lengths[is_inner].sum()
    inner_lengths = np.concatenate([lengths[is_inner], np.ones(max(single_count, 1), int)])
    usual_length = np.quantile(inner_lengths, 0.99 if len(inner_lengths) > 300 else 0.95, method="lower")
    # The length at which a geometric distribution with the same mean reaches `stuck_surprisal`.
    mean_length = np.minimum(inner_lengths, usual_length + 1).mean() + 1 / len(inner_lengths)
    geometric_length = 1 - config.stuck_surprisal / np.log(1 - 1 / mean_length)
    min_length = max(config.stuck_length_ratio * usual_length, geometric_length, config.min_stuck_length)
    min_lengths = np.full(len(runs), float(min_length))

    usual_change, resolution = np.quantile(changes, 0.9), changes.min()
    positions = np.cumsum(~np.isnan(values))
    neighbours = np.clip([positions[starts] - 2, positions[stops - 1]], 0, len(present) - 1)
    edge_changes = np.abs(present[neighbours] - values[starts]).max(axis=0)
    has_jump = edge_changes > _JUMP_RATIO * usual_change
    if usual_change < 2.5 * resolution:  # a slow signal, coarsely rounded, rests at each level that it passes
        min_lengths[~has_jump] *= _REST_LENGTH_RATIO
    for limit, is_lower in limits.items():
        is_at_limit, is_limit_run = present == limit, values[starts] == limit
        rest_lengths = np.diff(np.flatnonzero(np.diff(is_at_limit, prepend=False, append=False)))[::2]
        usual_rest = np.quantile(rest_lengths, 0.9, method="lower") if len(rest_lengths) > 2 else 0
        # A series that reaches its limit gradually is saturated; a dead sensor drops to it, or outlasts every calm.
        is_apart = np.abs(present[~is_at_limit] - limit).min() > max(_MIN_GAP_RATIO * usual_change, 5 * resolution)
        has_drop = has_jump | (is_apart and len(rest_lengths) < _MIN_LIMIT_RUN_COUNT)
        ratios = np.where(has_drop, config.stuck_length_ratio, _REST_LENGTH_RATIO)
        is_testable = has_drop | (is_lower and len(rest_lengths) >= _MIN_REST_COUNT)
        is_testable &= (2 * lengths < len(present)) & (
            is_at_limit.sum() - lengths < _MAX_REST_FRACTION * (len(present) - lengths)
        )
        min_lengths[is_limit_run] = np.where(is_testable, np.maximum(min_lengths, ratios * usual_rest), np.inf)[
            is_limit_run
        ]
    for run in np.flatnonzero(is_inner & (lengths >= min_lengths)):  # an idle value need not be a limit
        if np.count_nonzero(present == values[starts[run]]) - lengths[run] > _MAX_IDLE_FRACTION * (
            len(present) - lengths[run]
        ):
            min_lengths[values[starts] == values[starts[run]]] = np.inf
    z_scores = np.sqrt(2 * config.stuck_surprisal * lengths / min_lengths)
    return [(int(starts[run]), int(stops[run]), float(z_scores[run])) for run in np.flatnonzero(lengths >= min_lengths)]


def _find_limits(present: np.ndarray, run_values: np.ndarray) -> dict[float, bool]:
    """Map each limit to whether it is a lower one. A value of many runs is a limit if few values lie beyond it."""
    distinct_values, run_counts = np.unique(run_values, return_counts=True)
    value, limits = distinct_values[run_counts.argmax()], {present.min(): True, present.max(): False}
    below_fraction, above_fraction = np.mean(present < value), np.mean(present > value)
    if run_counts.max() >= _MIN_LIMIT_RUN_COUNT and min(below_fraction, above_fraction) < _MAX_BEYOND_FRACTION:
        limits[value] = bool(below_fraction < above_fraction)
    return limits
