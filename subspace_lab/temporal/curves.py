"""Apparent faults that a curved relation explains, such as a sensor that saturates while its partners keep rising."""

import numpy as np

from .kinds import Fault
from .statistics import compute_quantiles, compute_root_mean_square

_MAX_TESTED_STEP_COUNT = 64  # of a fault
_NEIGHBOUR_COUNT = 32
_MAX_ERROR_RATIO = 0.55  # of what the curve leaves, to the fault's size
_MARGIN = 8  # steps beside a fault that may belong to it


def mark_curve_effects(faults: list[Fault], predictions: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Mark the faults of one sensor whose `levels` are what it has at other times with similar `predictions`.

    A curve cannot explain a sensor that jumps into the fault and out of it.
    """
    is_explained = np.zeros(len(faults), bool)
    present_steps = np.flatnonzero(~np.isnan(levels))
    ordered_steps = present_steps[np.argsort(predictions[present_steps])]
    ordered_predictions = predictions[ordered_steps]
    for index, fault in enumerate(faults):
        first, stop = np.searchsorted(present_steps, [fault.start, fault.stop])
        is_elsewhere = (ordered_steps < fault.start - _MARGIN) | (ordered_steps >= fault.stop + _MARGIN)
        other_steps = ordered_steps[is_elsewhere]
        if first == stop or len(other_steps) < max(stop - first, _NEIGHBOUR_COUNT):
            continue
        inner_steps = present_steps[first : stop : (stop - first) // _MAX_TESTED_STEP_COUNT + 1]
        edge_steps = present_steps[np.clip([first, first - 1, stop - 1, stop], 0, len(present_steps) - 1)]
        steps = np.concatenate([edge_steps, inner_steps])
        ranks = np.searchsorted(ordered_predictions[is_elsewhere], predictions[steps])
        first_ranks = (ranks - _NEIGHBOUR_COUNT // 2).clip(0, len(other_steps) - _NEIGHBOUR_COUNT)
        neighbours = other_steps[first_ranks[:, None] + np.arange(_NEIGHBOUR_COUNT)]
        errors = levels[steps] - compute_quantiles(levels[neighbours], 0.5)[0, :, 0]
        edge_errors, inner_errors = np.split(errors, [len(edge_steps)])
        size = compute_root_mean_square(levels[inner_steps])
        has_jumps = np.abs(edge_errors[::2] - edge_errors[1::2]).min() > _MAX_ERROR_RATIO * size
        is_explained[index] = compute_root_mean_square(inner_errors) < _MAX_ERROR_RATIO * size and not has_jumps
    return is_explained
