"""Scaling of columns to the unit interval, and equal-width binning."""

import numpy as np

from ...data.scaling import Scaling, compute_column_ranges, fit_scaling
from ...kernels.search.entropy import MISSING_BIN

BOUNDARY_TOLERANCE = 1e-9  # puts a value at a bin boundary on the same side of it in any unit


def fit_unit_scaling(points: np.ndarray) -> Scaling:
    """Fit min-max scaling to [0, 1], which grids and radii require whichever scaling the run uses."""
    return fit_scaling("minmax", points, compute_column_ranges(points), np.ones(points.shape[1]))


def compute_bin_indices(points: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the bin index of each value in [0, 1], with shape (columns, rows)."""
    bin_indices = np.clip(np.floor(points.T * bin_count + BOUNDARY_TOLERANCE), 0, bin_count - 1)
    return np.nan_to_num(bin_indices, nan=MISSING_BIN).astype(np.uint8, order="C")
