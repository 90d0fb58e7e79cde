"""Putting attributes on a common scale, so that units never change a result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RELATIVE_TOLERANCE = 1e-13  # of a spread: smaller differences are the rounding errors of a computation, such as sin(pi)
_ROBUST_CELL_COUNT, _MIN_ROBUST_ROW_COUNT = 100_000, 1000  # enough for a scale, in a narrow and in a wide table


@dataclass(frozen=True)
class Scaling:
    """A centre and a spread for each attribute."""

    centre: np.ndarray
    spread: np.ndarray

    @property
    def is_identity(self) -> bool:
        return not self.centre.any() and bool((self.spread == 1).all())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = np.subtract(values, self.centre, dtype=np.float64)
        scaled /= self.spread
        return scaled


def compute_column_ranges(values: np.ndarray) -> np.ndarray:
    """Each column's lowest and highest value, NaN where it has none."""
    if values.shape[1] < 12:  # NumPy reduces short rows slowly
        values = np.asfortranarray(values)
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float64)


def compute_quantiles(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Each column's nearest-rank quantiles, ignoring NaN. It is many times faster than `np.nanquantile`."""
    sorted_values = np.fmin(values.T, np.inf, order="C")  # NumPy's vectorised sort is several times slower with NaN
    sorted_values.sort(axis=1)
    last_indices = np.maximum(np.count_nonzero(sorted_values < np.inf, axis=1) - 1, 0)
    quantiles = sorted_values[np.arange(len(last_indices)), np.rint(np.outer(levels, last_indices)).astype(int)].astype(
        np.float64
    )
    return np.where(quantiles < np.inf, quantiles, np.nan)


def fit_robust_scaling(values: np.ndarray, max_deviations: float = 200) -> Scaling:
    """Each column's median, and the width of its middle 98%, but at most `max_deviations` typical deviations.

    That cap keeps many extreme values from compressing the others.
    """
    tail_fraction = min(max(0.01, 1.5 / len(values)), 0.1)
    low, inner_low, centre, inner_high, high = compute_quantiles(
        values, [tail_fraction, 0.2, 0.5, 0.8, 1 - tail_fraction]
    )
    deviations, noise = np.abs(values - centre), RELATIVE_TOLERANCE * (inner_high - inner_low)
    (typical_deviation,) = compute_quantiles(np.where(deviations > noise, deviations, np.nan), [0.5])
    spread = np.where(high > low, np.minimum(high - low, max_deviations * typical_deviation), typical_deviation)
    return Scaling(np.nan_to_num(centre), np.where(spread > 0, spread, 1))


def fit_scaling(kind: str | None, sample: np.ndarray, limits: np.ndarray, fallback: np.ndarray) -> Scaling:
    """Scale by the `limits` (lowest and highest values), else by the `fallback` spreads.

    The robust scale takes the range only as far as two robust spreads on either side of the median.
    """
    if kind is None:
        return Scaling(np.zeros(len(fallback)), np.ones(len(fallback)))
    centre, spread = limits[0], limits[1] - limits[0]
    if kind == "robust":
        row_count = max(_ROBUST_CELL_COUNT // sample.shape[1], _MIN_ROBUST_ROW_COUNT)
        robust_scaling = fit_robust_scaling(sample[:: max(len(sample) // row_count, 1)], 1000)
        centre, spread = (
            robust_scaling.centre,
            np.ptp(robust_scaling(limits).clip(-2, 2), axis=0) * robust_scaling.spread,
        )
    return Scaling(np.nan_to_num(centre), np.where(spread > 0, spread, fallback))
