"""The rows inside a lasso, including those that a plot does not draw."""

import numpy as np


def find_points_in_polygon(x_values: np.ndarray, y_values: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """Return the indices of the points inside `polygon`, an array of (x, y) vertices, by the even-odd rule."""
    (x_min, y_min), (x_max, y_max) = polygon.min(axis=0), polygon.max(axis=0)
    indices = np.flatnonzero((x_values >= x_min) & (x_values <= x_max) & (y_values >= y_min) & (y_values <= y_max))
    indices = indices[np.argsort(y_values[indices])]
    x_values, y_values = x_values[indices], y_values[indices]
    inside_mask = np.zeros(len(indices), bool)
    for (x_start, y_start), (x_end, y_end) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        if y_start != y_end:
            # The points are sorted by y, so those beside an edge are a contiguous range.
            beside_edge = slice(*np.searchsorted(y_values, sorted((y_start, y_end))))
            edge_x = x_start + (y_values[beside_edge] - y_start) * (x_end - x_start) / (y_end - y_start)
            inside_mask[beside_edge] ^= x_values[beside_edge] < edge_x
    return np.sort(indices[inside_mask])
