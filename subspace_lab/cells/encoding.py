"""What each column is, and its features: the standardised value, its logarithm, or an angle's cosine and sine."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..data.column_types import ColumnTypes
from ..execution.local_threads import map_in_threads, split_by_cells
from ..execution.slices import split_by_size
from ..kernels.cells.features import MAX_MAGNITUDE, encode_values

_NOISE_FRACTION = 1e-12  # of a spread: smaller differences are floating-point noise, such as sin(pi)
_NOISE_OFFSET = np.float32(_NOISE_FRACTION / np.finfo(np.float32).eps)
_QUANTILES = np.array([0.05, 0.5, 0.95])


class ColumnStatistics(NamedTuple):
    """Arrays by column, in the user's units."""

    centre: np.ndarray
    spread: np.ndarray  # the width of the middle 98%, or a like measure where that is 0 or spoilt
    resolution: np.ndarray  # the smallest step between two values
    tie_probability: np.ndarray  # that two rows have the same value
    tie_width: np.ndarray  # the probability of a tie, times a typical deviation: 0 for continuous columns
    log_floor: np.ndarray  # the logarithm takes smaller values as this one; NaN if the column has negative values
    is_skewed: np.ndarray  # whether the logarithm is more symmetric


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns rows into float32 features by (feature, row). Feature i is column i; derived features follow."""

    types: ColumnTypes
    statistics: ColumnStatistics
    log_columns: np.ndarray
    circular_columns: np.ndarray
    log_features: np.ndarray  # by column, or -1
    cosine_features: np.ndarray  # by column, or -1; the sine is the next feature
    feature_count: int

    @classmethod
    def fit(cls, values: np.ndarray, types: ColumnTypes) -> FeatureEncoder:
        circular_columns = np.flatnonzero(types.is_circular)
        periods = types.periods[circular_columns]
        column_blocks = split_by_cells(values.shape[1], len(values))
        parts = map_in_threads(lambda columns: _compute_statistics(values[:, columns]), column_blocks)
        statistics = ColumnStatistics(*map(np.concatenate, zip(*parts, strict=True)))
        angles = values[:, circular_columns] * (2 * np.pi / periods)
        mean_angles = np.arctan2(np.nansum(np.sin(angles), axis=0), np.nansum(np.cos(angles), axis=0))
        statistics.centre[circular_columns] = mean_angles * periods / (2 * np.pi)
        statistics.spread[circular_columns] = periods
        statistics.centre[types.is_categorical], statistics.spread[types.is_categorical] = 0, 1
        statistics.log_floor[~types.is_numeric] = np.nan

        column_count, log_columns = values.shape[1], np.flatnonzero(~np.isnan(statistics.log_floor))
        log_features, cosine_features = np.full((2, column_count), -1)
        log_features[log_columns] = column_count + np.arange(len(log_columns))
        cosine_features[circular_columns] = column_count + len(log_columns) + 2 * np.arange(len(circular_columns))
        feature_count = column_count + len(log_columns) + 2 * len(circular_columns)
        return cls(types, statistics, log_columns, circular_columns, log_features, cosine_features, feature_count)

    @property
    def column_count(self) -> int:
        return len(self.log_features)

    @property
    def prefers_log(self) -> np.ndarray:
        """By column, whether it has a logarithm that is more symmetric than its values."""
        return self.statistics.is_skewed & (self.log_features >= 0)

    @property
    def symmetric_features(self) -> np.ndarray:
        """By column, the feature whose distribution is the more symmetric."""
        return np.where(self.prefers_log, self.log_features, np.arange(self.column_count))

    @property
    def floors(self) -> np.ndarray:
        """By (column, 1), the least value to predict: 0 for a column without negative values."""
        return np.where(self.log_features >= 0, 0, -np.inf)[:, None]

    def list_features(self, column: int) -> list[int]:
        log_feature, cosine_feature = self.log_features[column], self.cosine_features[column]
        if cosine_feature >= 0:
            return [column, cosine_feature, cosine_feature + 1]
        return [column, log_feature] if log_feature >= 0 else [column]

    def restrict(self, used_features: np.ndarray) -> FeatureEncoder:
        """Return an encoder that leaves the logarithms that no model uses uncomputed."""
        is_used = np.isin(self.log_features[self.log_columns], used_features)
        return replace(self, log_columns=self.log_columns[is_used])

    def encode(self, values: np.ndarray) -> np.ndarray:
        statistics, features = self.statistics, np.empty((self.feature_count, len(values)), np.float32)

        def encode_block(rows: slice) -> None:
            block = np.require(values[rows], np.float64, ["C", "W"])
            encode_values(block, *self._kernel_arguments, rows.start, features)

        map_in_threads(encode_block, split_row_indices(*values.shape))
        for column in self.circular_columns:
            with np.errstate(over="ignore"):
                turns = wrap_turns((values[:, column] - statistics.centre[column]) / statistics.spread[column])
            cosine_feature = self.cosine_features[column]
            features[column] = turns
            features[cosine_feature : cosine_feature + 2] = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
        return features

    def decode(self, feature_values: np.ndarray, columns: np.ndarray, is_log: np.ndarray) -> np.ndarray:
        """Convert values by (column, row), of the columns' own features or their logarithms, to the user's units."""
        statistics = self.statistics
        values = feature_values * statistics.spread[columns, None] + statistics.centre[columns, None]
        logarithms = feature_values[is_log].clip(None, 2 * np.log(MAX_MAGNITUDE)).astype(np.float64)
        values[is_log] = np.where(logarithms > 0, np.exp(logarithms), 0) * statistics.log_floor[columns[is_log], None]
        is_circular = self.types.is_circular[columns]
        values[is_circular] %= self.types.periods[columns[is_circular], None]
        return values

    @cached_property
    def _kernel_arguments(self) -> tuple[np.ndarray, ...]:
        statistics, log_features = self.statistics, np.full(self.column_count, -1)
        log_features[self.log_columns] = self.log_features[self.log_columns]
        noise_offsets = _NOISE_OFFSET * ~self.types.is_categorical  # a level's code must stay an integer
        return statistics.centre, statistics.spread, noise_offsets, statistics.log_floor, log_features


def split_row_indices(row_count: int, column_count: int) -> list[slice]:
    """Split rows into at least one block, each of which fits the processor's cache."""
    block_row_count = max(CONFIG.limits.scoring_block_cell_count // column_count // 32, 8) * 32
    return split_by_size(row_count, block_row_count) or [slice(0, 0)]


def split_rows(values: np.ndarray, column_count: int | None = None) -> list[np.ndarray]:
    """Split rows, or the indices of rows with `column_count` columns, into such blocks."""
    return [values[rows] for rows in split_row_indices(len(values), column_count or values.shape[1])]


def add_series(series: Iterable[np.ndarray]) -> np.ndarray:
    """Add arrays one by one. NumPy's sum takes another order for a single row, and so would round it differently."""
    return reduce(np.add, series)


def wrap_turns(turns: np.ndarray) -> np.ndarray:
    """Wrap fractions of a circle to [-0.5, 0.5]."""
    return turns - np.rint(turns)


def _compute_statistics(values: np.ndarray) -> ColumnStatistics:
    ascending = np.fmin(values.T, np.inf, dtype=np.float64, order="C")
    ascending.sort(axis=1)
    is_present = ascending < np.inf
    value_counts, columns = np.maximum(is_present.sum(axis=1), 1), np.arange(len(ascending))

    def take_quantile(sorted_values: np.ndarray, fraction: float | np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.nan_to_num(sorted_values[columns, np.rint(fraction * (counts - 1)).astype(int)], posinf=0)

    edge = np.clip(1.5 / value_counts, 0.01, 0.1)
    lowest, low, centre, high, highest = (
        take_quantile(ascending, fraction, value_counts) for fraction in (edge, *_QUANTILES, 1 - edge)
    )
    # Inner quantiles, since a clump of wild values would make all others look like noise.
    noise = take_quantile(ascending, 0.8, value_counts) - take_quantile(ascending, 0.2, value_counts)
    noise = _NOISE_FRACTION * noise[:, None]
    deviations = np.abs(ascending - centre[:, None])
    deviations[deviations <= noise] = np.inf
    deviations.sort(axis=1)
    typical_deviation = take_quantile(deviations, 0.5, np.maximum((deviations < np.inf).sum(axis=1), 1))
    # The cap keeps a clump of wild values from squeezing the others together.
    spread = np.where(highest > lowest, np.minimum(highest - lowest, 200 * typical_deviation), typical_deviation)
    spread = np.where(spread > 0, spread, 1)

    with np.errstate(invalid="ignore"):
        steps = np.diff(ascending, axis=1, prepend=-np.inf)
    is_new = ~(steps <= noise)
    positions = np.arange(ascending.shape[1])
    tied_pair_counts = (positions - np.maximum.accumulate(is_new * positions, axis=1)).sum(axis=1)
    resolution = np.nan_to_num(np.fmin.reduce(np.where(is_new, steps, np.inf), axis=1), posinf=0)

    # Where zero is a usual value, it lies one step below the positive ones. Elsewhere it lies far below them.
    min_positive = np.where(ascending > noise, ascending, np.inf).min(axis=1)
    zero_counts = (np.abs(ascending) <= noise).sum(axis=1)
    has_zeros = zero_counts >= np.maximum(CONFIG.cells.min_level_row_count, 0.002 * value_counts)
    crosses_zero = (ascending[:, 0] < -noise[:, 0]) & (min_positive < lowest / 5)  # not just a few wrong signs
    has_logarithm = (lowest >= -noise[:, 0]) & (min_positive < highest) & ~crosses_zero
    log_floor = np.where(has_logarithm, min_positive / np.where(has_zeros, 2, 100), np.nan)
    log_low, log_centre, log_high = np.log(
        np.fmax([low, centre, high], log_floor), where=has_logarithm, out=np.zeros((3, len(centre)))
    )
    is_skewed = (
        (high - centre > 2 * (centre - low)) & (log_centre - log_low < 2 * (log_high - log_centre)) & (centre > 0)
    )
    tie_probability = 2 * tied_pair_counts / value_counts**2
    tie_width = tie_probability * typical_deviation
    return ColumnStatistics(centre, spread, resolution, tie_probability, tie_width, log_floor, is_skewed)
