"""Infers from a sample which conventional missing-value sentinels each column uses."""

from collections.abc import Iterable

import numpy as np

# Nobody measures these far from all other values, so one occurrence is evidence.
_UNAMBIGUOUS = (-999, -999.9, -999.99, -6999, -7999, -9999, -9999.9, -9999.99, -99999, -999999, -9999999)
_FILL_VALUES = (
    -32767,
    -2147483647,
    1e20,
    -1e20,
    1e30,
    -1e30,
    -1e34,
    1e36,
    9.96921e36,
    9.969209968386869e36,
    -3.4028234663852886e38,
)
# These could be one extreme measurement, so they must be repeated.
_PLAUSIBLE = (-99, -99.9, -99.99, -200, -8888, -7777, -32768, 999, 999.9, 9999, 9999.9, 99999, 999999, 9999999)
# These are common measurements too, so each column must give evidence of its own.
_WEAK = (99, 99.9, 99.99, 99.999, 999.99, 9999.99, 99999.9, 6999, 7999, 7777, 8888, 32767, 65535, -9.99, -9.999)

_MIN_REPEATS = 3
_MIN_MEASURED_LEVELS = 3  # a switch between 0 and 99 has no sentinel
_FAR_RANGES = 3  # a value this many ranges beyond a column's other values is far outside
_MIN_INTERIOR_MAGNITUDE = 999  # smaller sentinels are too often a limit, such as 99% humidity
_NEIGHBOUR_COUNT = 100  # distinct values on each side that an interior sentinel's frequency is compared with
_MIN_NEIGHBOUR_COUNT = 20
_MIN_SPIKE_RATIO = 5
_MAX_PRICE_FRACTION = 0.3  # of values that end in 9, where chance gives 0.1


def add_float32_roundings(values: Iterable[float]) -> np.ndarray:
    """Return the sorted union of `values` and their float32 roundings."""
    exact_values = np.array(list(values), dtype=float)
    with np.errstate(over="ignore"):
        return np.union1d(exact_values, exact_values.astype(np.float32))


_CERTAIN_SENTINELS = add_float32_roundings(_UNAMBIGUOUS + _FILL_VALUES)
_CONVENTIONAL_SENTINELS = np.union1d(_CERTAIN_SENTINELS, add_float32_roundings(_PLAUSIBLE))
_WEAK_SENTINELS = add_float32_roundings(_WEAK)
_ALL_SENTINELS = np.union1d(_CONVENTIONAL_SENTINELS, _WEAK_SENTINELS)


def infer_sentinels(sample: np.ndarray) -> np.ndarray:
    """Return an array of (sentinel count, column count), with NaN where a sentinel is data in that column."""
    minima = np.fmin.reduce(sample, axis=0, initial=np.inf).astype(float)
    maxima = np.fmax.reduce(sample, axis=0, initial=-np.inf).astype(float)
    extremes = np.stack([minima, maxima])
    evident_sentinels: set[float] = set()
    column_sentinels: set[tuple[float, int]] = set()  # each with the index of the one column that it applies to
    for column_index in np.flatnonzero((np.isin(extremes, _ALL_SENTINELS) | np.isinf(extremes)).any(axis=0)).tolist():
        values = _get_finite_values(sample[:, column_index])
        sentinel_mask = np.isin(values, _CONVENTIONAL_SENTINELS)
        measurements = values[~sentinel_mask]
        for sentinel in _find_weak_sentinels(measurements):
            column_sentinels.add((sentinel, column_index))
            measurements = measurements[measurements != sentinel]
        minima[column_index] = measurements.min(initial=np.inf)
        maxima[column_index] = measurements.max(initial=-np.inf)
        for sentinel, count in zip(*np.unique(values[sentinel_mask], return_counts=True), strict=True):
            if _is_evident(sentinel, count, measurements):
                evident_sentinels.add(sentinel)
    used_sentinels = evident_sentinels | {sentinel for sentinel, _ in column_sentinels}
    column_sentinels |= _find_single_weak_sentinels(sample, maxima, used_sentinels)
    column_sentinels |= _find_interior_sentinels(sample, minima, maxima, used_sentinels)

    # The certain sentinels always apply: rows beyond the sample, and new rows, may hold them.
    shared_sentinels = np.union1d(list(evident_sentinels), _CERTAIN_SENTINELS)
    sentinels = np.union1d(shared_sentinels, [sentinel for sentinel, _ in column_sentinels])[:, None]
    margins = np.where(np.isin(sentinels, list(evident_sentinels)), 0, _FAR_RANGES * np.maximum(maxima - minima, 0))
    applies_mask = (sentinels < minima - margins) | (sentinels > maxima + margins) | ((sentinels < 0) & (minima >= 0))
    applies_mask &= np.isin(sentinels, shared_sentinels)
    for sentinel, column_index in column_sentinels:
        applies_mask[np.searchsorted(sentinels[:, 0], sentinel), column_index] = True
    return np.where(applies_mask, sentinels, np.nan)


def _is_evident(sentinel: float, count: int, measurements: np.ndarray) -> bool:
    """Return whether `sentinel` lies too far from a column's `measurements` to be one of them."""
    if len(measurements) == 0:
        return sentinel in _CERTAIN_SENTINELS
    distance = _compute_distance(sentinel, measurements)
    spread = np.ptp(np.quantile(measurements, [0.01, 0.99]))
    has_impossible_sign = sentinel < 0 <= measurements.min()
    if count >= _MIN_REPEATS:
        return has_impossible_sign or distance > spread / 2
    return sentinel in _CERTAIN_SENTINELS and (has_impossible_sign or distance > _FAR_RANGES * spread)


def _find_weak_sentinels(values: np.ndarray) -> list[float]:
    """Return the weak sentinels that are repeated, and further from the other values than those are apart."""
    weak_mask = np.isin(values, _WEAK_SENTINELS)
    candidates, counts = np.unique(values[weak_mask], return_counts=True)
    sentinels: list[float] = []
    for candidate in sorted(candidates[counts >= _MIN_REPEATS], key=abs, reverse=True):
        measurements = values[~np.isin(values, [candidate, *sentinels])]
        if len(np.unique(measurements)) < _MIN_MEASURED_LEVELS or _resemble_prices(measurements):
            continue
        if _compute_distance(candidate, measurements) > np.ptp(measurements):
            sentinels.append(candidate)
    return sentinels


def _find_single_weak_sentinels(
    sample: np.ndarray, maxima: np.ndarray, used_sentinels: set[float]
) -> set[tuple[float, int]]:
    """Return the weak sentinels far above their column that the table uses elsewhere, with either sign."""
    confirmed_mask = np.isin(maxima, _WEAK_SENTINELS) & np.isin(maxima, np.abs(list(used_sentinels)))
    column_sentinels = set()
    for column_index in np.flatnonzero(confirmed_mask).tolist():
        values, sentinel = _get_finite_values(sample[:, column_index]), maxima[column_index]
        measurements = values[(values != sentinel) & ~np.isin(values, _CONVENTIONAL_SENTINELS)]
        if len(measurements) and _compute_distance(sentinel, measurements) > _FAR_RANGES * np.ptp(measurements) > 0:
            column_sentinels.add((sentinel, column_index))
    return column_sentinels


def _find_interior_sentinels(
    sample: np.ndarray, minima: np.ndarray, maxima: np.ndarray, used_sentinels: set[float]
) -> set[tuple[float, int]]:
    """Return the sentinels within or near a column's range that are far more frequent than the values around them."""
    is_large = np.abs(_CONVENTIONAL_SENTINELS) >= _MIN_INTERIOR_MAGNITUDE
    candidates = _CONVENTIONAL_SENTINELS[is_large | np.isin(_CONVENTIONAL_SENTINELS, list(used_sentinels))]
    margins = np.maximum(maxima - minima, 0) / 2  # further out, `_is_evident` decides
    nearby_mask = (candidates[:, None] >= minima - margins) & (candidates[:, None] <= maxima + margins)
    column_sentinels = set()
    for column_index in np.flatnonzero(nearby_mask.any(axis=0)).tolist():
        column = sample[:, column_index].astype(float)
        for candidate in candidates[nearby_mask[:, column_index]]:
            count = int(np.count_nonzero(column == candidate))
            is_confirmed = candidate in used_sentinels and candidate in _CERTAIN_SENTINELS
            if count >= (1 if is_confirmed else _MIN_REPEATS) and _is_spike(candidate, count, column, is_confirmed):
                column_sentinels.add((candidate, column_index))
    return column_sentinels


def _is_spike(sentinel: float, count: int, column: np.ndarray, is_confirmed: bool) -> bool:
    """Return whether the neighbouring values make `count` occurrences of exactly `sentinel` implausible."""
    values = _get_finite_values(column)
    levels, frequencies = np.unique(values[(values != 0) & ~np.isin(values, _ALL_SENTINELS)], return_counts=True)
    level_index = int(np.searchsorted(levels, sentinel))
    neighbours = slice(max(level_index - _NEIGHBOUR_COUNT, 0), level_index + _NEIGHBOUR_COUNT)
    levels, frequencies = levels[neighbours], frequencies[neighbours]
    if len(levels) < _MIN_NEIGHBOUR_COUNT or _resemble_prices(np.repeat(levels, frequencies)):
        return False
    is_continuous = np.mean(frequencies == 1) > 0.9 and np.mean(levels % 1 != 0) > 0.5
    if is_continuous and (is_confirmed or sentinel in _CERTAIN_SENTINELS):
        return True
    return bool(count >= _MIN_SPIKE_RATIO * frequencies.max())


def _resemble_prices(values: np.ndarray) -> bool:
    """Return whether many values end in 9, as 49 and 19.99 do. Among those, 99 and 999 are ordinary."""
    cents = np.rint(np.abs(values) * 100)
    return bool(np.mean((cents % 100 == 99) | (cents % 1000 == 900)) > _MAX_PRICE_FRACTION)


def _compute_distance(value: float, measurements: np.ndarray) -> float:
    """Return how far `value` lies outside the range of `measurements`; negative inside."""
    return max(measurements.min() - value, value - measurements.max())


def _get_finite_values(column: np.ndarray) -> np.ndarray:
    return column[np.isfinite(column)].astype(float)
