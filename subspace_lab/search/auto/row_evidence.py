"""How rare a row is as a whole: its distance from the others, and how far it leans towards the table's long tail."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...calibration.config import CONFIG
from ...calibration.tails import TailModel
from ...cells.encoding import FeatureEncoder, add_series
from ...cells.model import CellModel
from ...data.scaling import compute_quantiles
from ...execution.local_threads import map_in_threads, split_by_cells, take_columns
from ...kernels.auto.bags import SMALL_BAG_SIZE
from ...kernels.auto.coordinates import add_weighted_coordinates, compress_coordinates
from ...kernels.neighbours.imputation import impute_from_nearest
from ...models.bagged import MEDIUM_BAG, MEDIUM_BAG_SIZE, SMALL_BAG, BagSampler, PaddedColumns
from .views import compute_series_quantiles, fit_range_view, fit_skew_view

_MIN_WIDTH = 1e-6
_MAX_PART = 1e30  # replaces an overflow, and still fits a float32 after division by _MIN_WIDTH
_MAX_RAW_EXPONENT = 40  # of two: squared distances at this spread are far from overflowing a float32
_DONOR_COUNT = 256
_MIN_COARSE_SIZE = 64  # rows that remoteness is measured to
_PROBE_MISSING_FRACTION = 0.2
_STATISTICS_ROW_COUNT = 2048  # rows from which the units and the skew are estimated


@dataclass
class RowEvidence:
    ranges: np.ndarray | None  # each column's robust range; None takes distances in the data's own units
    sampler: BagSampler

    def fit(self, cell_model: CellModel, features: np.ndarray) -> np.ndarray:
        """Fit to the reference rows' features, and return their own surprisals."""
        rows = np.random.default_rng(self.sampler.seed).permutation(features.shape[1])[:_STATISTICS_ROW_COUNT]
        self._fit_views(cell_model, take_columns(features, rows))
        self._reference = self._project(features)
        sampled = take_columns(self._reference.padded, rows)
        by_completeness = np.argsort(np.count_nonzero(np.isnan(sampled), axis=0), kind="stable")[: 2 * _DONOR_COUNT]
        self._donors = sampled.take(by_completeness[:_DONOR_COUNT], axis=1).astype(np.float64)
        # Imputed rows gather around their donors, so other rows measure what imputation loses.
        self._probe_rows = rows[by_completeness[len(by_completeness) // 2 :]]
        missing_fractions = self._impute(self._reference)
        if missing_fractions.any():
            sampled = np.nan_to_num(take_columns(self._reference.padded, rows))

        coarse_distances = self._compute_coarse_distances()
        self._is_core = _select_core(coarse_distances[[SMALL_BAG]])
        self._skew_signs = _compute_skew_signs(sampled)
        parts = self._compute_parts(features, None, missing_fractions)
        step = self._fit_weights(cell_model.encoder, parts)
        combined = self._combine(parts)
        dimension = _estimate_dimension(coarse_distances, cell_model.encoder.column_count)
        self._tail = _fit_tail(combined, dimension, 1 - self._is_core.mean(), step)
        return self._tail.compute_upper(combined)[0]

    def compute_surprisals(self, features: np.ndarray) -> np.ndarray:
        """Compute the surprisals of rows outside the reference."""
        queries = self._project(features)
        parts = self._compute_parts(features, queries, self._impute(queries))
        return self._tail.compute_upper(self._combine(parts))[0]

    def _fit_views(self, cell_model: CellModel, features: np.ndarray) -> None:
        config = CONFIG.scoring
        self._skew_view = fit_skew_view(cell_model, features)
        self._raw_unit = _select_raw_unit(cell_model.encoder.statistics.spread)
        self._view = fit_range_view(cell_model, self._raw_unit if self.ranges is None else self.ranges)
        self._coordinates = np.arange(len(self._view.columns))
        low, high = compute_series_quantiles(self._view.project(features).values, self._coordinates, [0.1, 0.9]).T
        is_level = cell_model.encoder.types.is_categorical[self._view.columns]
        units = np.where(is_level, config.level_unit, np.fmax(high - low, config.min_unit))
        self._inverse_units = (1 / units).astype(np.float32)

    def _compute_coarse_distances(self) -> np.ndarray:
        subsample_size = min(max(self.sampler.subsample_size // 4, _MIN_COARSE_SIZE), CONFIG.scoring.min_subsample_size)
        coarse_sampler = BagSampler(self._reference.row_count, MEDIUM_BAG_SIZE, self.sampler.seed, subsample_size)
        return coarse_sampler.compute_distances(self._reference, self._coordinates)

    def _fit_weights(self, encoder: FeatureEncoder, parts: np.ndarray) -> float:
        """Put the parts on one scale. Returns the widest gap that discrete values leave in their sum."""
        config, statistics, types, columns = CONFIG.scoring, encoder.statistics, encoder.types, self._view.columns
        low, self._centres, high = compute_quantiles(parts.T, [0.1, 0.5, 0.9])[:, :, None]
        widths = np.where(high - low > _MIN_WIDTH, high - low, np.ptp(parts, axis=1, keepdims=True))
        # Among rounded values most distances are zero, and one step says nothing.
        is_discrete = statistics.tie_probability[columns] > config.max_tie_probability
        resolutions = statistics.resolution[columns]
        if self.ranges is None:
            resolutions = resolutions / self._raw_unit
        else:
            resolutions = resolutions / self.ranges[columns] * self._inverse_units
        resolution = resolutions[types.is_numeric[columns] & ~is_discrete].max(initial=0)
        widths[:2] = np.maximum(widths[:2], 2 * resolution)
        self._weights = np.array(config.whole_row_weights)[:, None] / np.where(widths > _MIN_WIDTH, widths, np.inf)
        # A step or two in discrete columns leave a gap in the distances, and yet set no clump apart.
        step = 2 * np.ptp(self._reference.values[is_discrete], axis=1).max(initial=resolution) * self._weights[:2].sum()
        return step + is_discrete.any() * np.ptp(parts[2:], axis=1) @ self._weights[2:, 0]

    def _project(self, features: np.ndarray) -> PaddedColumns:
        """Measure in interdecile ranges, and compress like a square root, so that no single column dominates."""
        points = self._view.project(features)
        if self.ranges is not None:
            compress_coordinates(points.padded, self._inverse_units)
        return points

    def _impute(self, points: PaddedColumns) -> np.ndarray:
        """Fill the missing coordinates in place, and return the fraction of each row that was missing."""
        if not points.has_missing.any():
            return np.zeros(points.row_count)
        is_missing = np.isnan(points.values)
        rows = np.flatnonzero(is_missing.any(axis=0))
        incomplete = np.ascontiguousarray(points.padded[:, rows].T, np.float64)
        impute_from_nearest(incomplete, self._donors)
        points.padded[:, rows] = incomplete.T
        return np.count_nonzero(is_missing, axis=0) / len(is_missing)

    @cached_property
    def _imputation_loss(self) -> np.ndarray:
        """How much distance a row loses for each fraction of it that is imputed, as imputed values are typical."""
        complete = PaddedColumns.from_points(self._reference.padded.take(self._probe_rows, axis=1).T)
        masked = PaddedColumns(complete.padded.copy(), complete.row_count)
        is_masked = np.random.default_rng(self.sampler.seed).random(masked.values.shape) < _PROBE_MISSING_FRACTION
        masked.values[is_masked] = np.nan
        self._impute(masked)
        is_eligible = self._is_core.copy()
        is_eligible[self._probe_rows] = False  # no probe is its own neighbour
        losses = self._compute_distances(complete, is_eligible) - self._compute_distances(masked, is_eligible)
        return np.nan_to_num(losses).mean(axis=1, keepdims=True) / _PROBE_MISSING_FRACTION

    def _compute_distances(self, queries: PaddedColumns | None, is_eligible: np.ndarray) -> np.ndarray:
        return self.sampler.compute_distances(self._reference, self._coordinates, queries, is_eligible)[MEDIUM_BAG:]

    def _compute_parts(
        self, features: np.ndarray, queries: PaddedColumns | None, missing_fractions: np.ndarray
    ) -> np.ndarray:
        distances = self._compute_distances(queries, self._is_core).astype(np.float64)
        if missing_fractions.any():
            distances += self._imputation_loss * np.minimum(missing_fractions, 2 * _PROBE_MISSING_FRACTION)
        # Outliers tend to lie on the long side of the cloud, and of each column.
        lean = np.zeros(features.shape[1], np.float32)
        add_weighted_coordinates((self._reference if queries is None else queries).padded, self._skew_signs, lean)
        parts = [*distances, *self._skew_view.project(features).values, lean]
        return np.nan_to_num(parts, posinf=_MAX_PART, neginf=-_MAX_PART)

    def _combine(self, parts: np.ndarray) -> np.ndarray:
        return add_series((parts - self._centres) * self._weights)[None]


def _select_raw_unit(spreads: np.ndarray) -> float:
    """Select one divisor for all unscaled columns that makes the largest spread at least 1, and not huge.

    It is a power of two, so the division is exact.
    """
    exponent = math.floor(math.log2(spreads.max()))
    return math.ldexp(1, exponent - min(max(exponent, 0), _MAX_RAW_EXPONENT))


def _select_core(remoteness: np.ndarray) -> np.ndarray:
    """Leave clearly remote rows out of all that rows are compared with, so that a clump cannot mask itself.

    Leaving out a fixed fraction would cut the ends off a thin cloud, and make outliers of them.
    """
    return TailModel.fit(remoteness).compute_upper(remoteness)[0] <= CONFIG.scoring.max_core_surprisal


def _estimate_dimension(distances: np.ndarray, column_count: int) -> float:
    """In d dimensions, k times as many rows shorten the distance to the nearest by the d-th root of k."""
    small, medium = compute_quantiles(distances[[SMALL_BAG, MEDIUM_BAG]].T, [0.5])[0].tolist()
    if not small > medium > 0:
        return column_count
    return min(max(math.log(MEDIUM_BAG_SIZE / SMALL_BAG_SIZE, small / medium), 1), column_count)


def _compute_skew_signs(points: np.ndarray) -> np.ndarray:
    """Return the sign of each coordinate's skew."""

    def compute_third_moments(coordinates: slice) -> np.ndarray:
        deviations = points[coordinates] - points[coordinates].mean(axis=1, keepdims=True, dtype=np.float64)
        return np.vecdot(np.square(deviations), deviations)

    third_moments = np.concatenate(map_in_threads(compute_third_moments, split_by_cells(*points.shape)))
    return np.sign(third_moments).astype(np.float32)


def _fit_tail(combined: np.ndarray, dimension: float, remote_fraction: float, step: float) -> TailModel:
    """In d dimensions, a nearest neighbour's distance has a power-law tail of index d.

    Such a tail has wide gaps by itself, so a clump is hardly larger than the rows outside the core.
    """
    config = CONFIG.whole_row_tail
    config = config._replace(
        prior_shape=max(config.prior_shape, 2 / dimension),
        max_clump_fraction=min(config.max_clump_fraction, 2 * float(remote_fraction)),
    )
    return TailModel.fit(combined, 0, config, step)
