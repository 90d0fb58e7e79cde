"""The visible ranges of a scatter plot: all points, or the part in which one row differs from its neighbours."""

from collections.abc import Sequence

import numpy as np

from .scene import ModelProperties

_PADDING_FRACTION = 0.05
_MIN_SEPARATION = 0.04  # of an axis; below it, a row's marker touches those of its neighbours
_ZOOMED_SEPARATION = 0.15


def get_range_properties(
    layer_points: Sequence[np.ndarray], prediction_points: np.ndarray, is_zoomable: Sequence[bool]
) -> ModelProperties:
    """Return the properties of "x_range" and "y_range". Their Reset tool always shows all points.

    Each array has (x, y) points. For a zoom, the last layer is the row, and the one before has its neighbours.
    """
    all_points = np.vstack([*layer_points, prediction_points])
    all_points[~np.isfinite(all_points)] = np.nan
    minima, maxima = np.nan_to_num(np.fmin.reduce(all_points)), np.nan_to_num(np.fmax.reduce(all_points))
    padding = np.where(maxima > minima, _PADDING_FRACTION * (maxima - minima), np.maximum(np.abs(maxima) / 10, 0.5))
    full_starts, full_ends = minima - padding, maxima + padding
    starts, ends = full_starts, full_ends
    if any(is_zoomable) and len(layer_points[-2]):
        row_point, full_spans = layer_points[-1][0], full_ends - full_starts
        other_points = np.vstack([layer_points[-2], prediction_points])
        offsets = np.abs(other_points - row_point)[:, is_zoomable] / full_spans[is_zoomable]
        separation = np.median(offsets[: len(layer_points[-2])].max(axis=1))
        if 0 < separation < _MIN_SEPARATION:
            half_spans = full_spans * max(separation / _ZOOMED_SEPARATION / 2, 1.2 * np.nanmax(offsets))
            starts = np.where(is_zoomable, np.maximum(row_point - half_spans, full_starts), full_starts)
            ends = np.where(is_zoomable, np.minimum(row_point + half_spans, full_ends), full_ends)
    bounds = {"reset_start": full_starts, "reset_end": full_ends, "start": starts, "end": ends}
    return {
        f"{axis_name}_range": {name: float(values[axis_index]) for name, values in bounds.items()}
        for axis_index, axis_name in enumerate("xy")
    }
