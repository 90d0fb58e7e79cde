"""Each row's highest surprisal, and where it occurs. NumPy's argmax is slow along the first axis, and stops at NaN."""

import numpy as np

from ..compiler.jit import kernel


@kernel
def update_maxima(values: np.ndarray, labels: np.ndarray, maxima: np.ndarray, best_labels: np.ndarray) -> None:
    """Raise `maxima` to the float32 `values` by (series, row), and note the label of the series that did so."""
    for series in range(len(values)):
        series_values, label = values[series], labels[series]
        for row in range(len(maxima)):
            is_higher = series_values[row] > maxima[row]
            maxima[row] = series_values[row] if is_higher else maxima[row]
            best_labels[row] = label if is_higher else best_labels[row]
