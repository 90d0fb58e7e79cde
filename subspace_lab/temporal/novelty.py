"""How unlike the rest of the record each window is, by the mean and the roughness of every sensor in it."""

from collections.abc import Iterator

import numpy as np

from ..kernels.temporal.windows import compute_window_means, find_neighbours
from .config import TEMPORAL_CONFIG
from .statistics import compute_means, compute_quantiles, standardize

_SAMPLE_WINDOW_COUNT = 768
_MIN_DEVIATION = 1e-3
_MIN_WINDOW_COUNT = 8  # a length of which fewer disjoint windows fit is not used
_MIN_WIDTH_RATIO = 0.2  # to the distances' standard deviation, for a record that mostly repeats itself exactly
_MIN_WIDTH = 0.02
_LINEAR_RANGE = 3  # features grow logarithmically beyond this many standard deviations


def compute_novelty(values: np.ndarray, is_start: np.ndarray, stations: np.ndarray, station_count: int) -> np.ndarray:
    """Compute a surprisal by (station, step), from series by (column, step) that belong to `stations`.

    At each window length, it measures the distance to the most similar windows elsewhere, and the excess roughness.
    """
    config, step_count = TEMPORAL_CONFIG, values.shape[1]
    membership = (stations == np.arange(station_count)[:, None]).astype(np.float32)
    lengths = [length for length in config.window_lengths if _MIN_WINDOW_COUNT * length <= step_count]
    evidence = np.zeros((station_count, step_count), np.float32)
    windows = _compute_features(values, is_start, lengths) if lengths and len(values) else ()
    for length, (centres, features) in zip(lengths, windows, strict=False):
        differences = _subtract_neighbours(features.reshape(-1, len(centres)), centres, length)
        squares = np.square(differences).reshape(features.shape).sum(axis=0), np.square(np.fmax(features[1], 0))
        distances = np.sqrt(membership @ np.array(squares))
        distances[:, membership @ ~np.isnan(features[0]) == 0] = np.nan
        medians, deciles = compute_quantiles(distances, 0.5, 0.9)
        deviations = np.sqrt(compute_means(np.square(distances - compute_means(distances))))
        widths = np.maximum(np.maximum(deciles - medians, _MIN_WIDTH_RATIO * deviations), _MIN_WIDTH)
        window_evidence = np.nan_to_num(np.arcsinh((distances - medians) / (2 * widths))).mean(axis=0)
        evidence += _interpolate(window_evidence, centres, is_start) / len(lengths)
    return np.log(2, dtype=np.float32) + config.novelty_slope * 2 * np.sinh(evidence)


def compute_cell_novelty(values: np.ndarray, cycles: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Compute, by (column, step), the surprisal of the shortest window's roughness and of its level in the cycle."""
    lengths = [TEMPORAL_CONFIG.window_lengths[0]]
    centres, features = next(_compute_features(values, is_start, lengths))
    levels = next(_compute_features(values - cycles, is_start, lengths))[1][0] if cycles.any() else features[0]
    squares = np.square(np.fmax(features[1], 0)) + np.square(np.nan_to_num(levels))
    return _interpolate(squares * np.float32(_LINEAR_RANGE**2 / 2), centres, is_start)


def _interpolate(window_values: np.ndarray, centres: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Interpolate from the windows' centres to all steps, but not across an outage."""
    lengths = np.diff(centres, append=len(is_start))
    following = np.arange(len(centres)) + np.append(~is_start[centres[1:]], False)
    slopes = (window_values[:, following] - window_values) / lengths.astype(np.float32)
    offsets = (np.arange(len(is_start)) - np.repeat(centres, lengths)).astype(np.float32)
    return np.repeat(window_values, lengths, axis=1) + np.repeat(slopes, lengths, axis=1) * offsets


def _compute_features(
    values: np.ndarray, is_start: np.ndarray, lengths: list[int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each length the windows' centres, and features by (mean or roughness, column, window).

    Windows overlap by half, and none spans an outage. Each length is a multiple of the first.
    """
    steps, block_length = np.arange(len(is_start)), lengths[0] // 2
    ages = steps - np.maximum.accumulate(steps * is_start)
    edges = np.append(np.flatnonzero(ages % block_length == 0), len(steps))
    borders, windows = np.flatnonzero(np.append(is_start[edges[:-1]], True)), []
    for length in lengths:
        blocks, block_count = np.flatnonzero(ages[edges[:-1]] % (length // 2) == 0), length // block_length
        segments = np.searchsorted(borders, blocks, side="right")
        lows, highs = borders[segments - 1], borders[segments]
        first_blocks = np.maximum(np.minimum(blocks - block_count // 2, highs - block_count), lows)
        windows.append(np.array([blocks, first_blocks, np.minimum(first_blocks + block_count, highs)]))
    _, first_blocks, stop_blocks = np.hstack(windows)
    means = np.empty((2, len(values), len(first_blocks)), np.float32)
    compute_window_means(values, edges, first_blocks, stop_blocks, means, is_start)

    parts = np.split(means, np.cumsum([window.shape[1] for window in windows[:-1]], dtype=int), axis=2)
    for length, (blocks, first_blocks, stop_blocks), part in zip(lengths, windows, parts, strict=True):
        part[:, :, 2 * (edges[stop_blocks] - edges[first_blocks]) < length] = np.nan
        medians, deviations = standardize(part.reshape(-1, len(blocks)), _SAMPLE_WINDOW_COUNT)
        features = part - medians.reshape(2, -1, 1)
        features /= _LINEAR_RANGE * np.maximum(deviations.reshape(2, -1, 1), _MIN_DEVIATION)
        yield edges[blocks], _compute_arcsinh(features)


def _compute_arcsinh(values: np.ndarray) -> np.ndarray:
    """NumPy vectorises the logarithm on most processors, but `arcsinh` only with AVX-512."""
    results = np.square(values)
    results += 1
    np.sqrt(results, out=results)
    results += np.abs(values)
    return np.copysign(np.log(results, out=results), values, out=results)


def _subtract_neighbours(features: np.ndarray, centres: np.ndarray, length: int) -> np.ndarray:
    """Subtract from each window a near neighbour from elsewhere in time. A missing feature does not count."""
    config, is_missing = TEMPORAL_CONFIG, np.isnan(features)
    filled = np.where(is_missing, 0, features)
    indices = np.linspace(0, len(centres) - 1, min(config.reference_window_count, len(centres))).astype(int)
    references = filled[:, indices]
    distances = filled.T @ (-2 * references)
    distances += np.square(references).sum(axis=0)
    if (has_missing := is_missing.any(axis=1)).any():
        distances -= is_missing[has_missing].T.astype(np.float32) @ np.square(references[has_missing])
    neighbours = find_neighbours(distances, centres, centres[indices], 2 * length, config.neighbour_rank)
    filled -= references.take(neighbours, axis=1)
    filled[is_missing] = 0
    return filled
