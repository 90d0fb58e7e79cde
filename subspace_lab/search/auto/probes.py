"""Synthetic outliers that show whether a subspace's distances find anything that the regressions miss."""

from collections.abc import Callable

import numpy as np

from ...calibration.config import CONFIG
from ...cells.model import CellModel
from ...execution.local_threads import take_columns
from ...execution.slices import split_evenly
from ...models.bagged import PaddedColumns
from ...models.projection import Subspace
from .views import View


class Probes:
    """Ordinary rows, and for each a donor row from which it takes one value."""

    def __init__(self, cell_model: CellModel, view: View, features: np.ndarray, points: PaddedColumns, seed: int):
        self._cell_model, self._view = cell_model, view
        rows, donor_rows = np.random.default_rng(seed).integers(points.row_count, size=(2, CONFIG.scoring.probe_count))
        self._features, self._donor_features = take_columns(features, rows), take_columns(features, donor_rows)
        self._points, self._donor_points = take_columns(points.padded, rows), take_columns(points.padded, donor_rows)
        self._ordinary_surprisals = cell_model.compute_residual_surprisals(self._features)

    def create_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """Create the features and points that `adds_power` overwrites, so that threads can share the rest."""
        return np.empty_like(self._features), np.empty_like(self._points)

    def adds_power(
        self,
        columns: Subspace,
        compute_surprisals: Callable[[PaddedColumns], np.ndarray],
        buffers: tuple[np.ndarray, np.ndarray],
    ) -> bool:
        """Test whether `compute_surprisals`, from distances in `columns`, finds probes that the regressions miss."""
        config, regression_indices = CONFIG.scoring, self._cell_model.find_regressions(columns)
        if not regression_indices:
            return True
        cell_model, (features, points) = self._cell_model.select_regressions(regression_indices), buffers
        used_features, coordinates = cell_model.list_used_features(), self._view.get_coordinates(columns)
        features[used_features], points[coordinates] = self._features[used_features], self._points[coordinates]
        coordinate_columns = self._view.columns[coordinates].tolist()
        probes_by_column = dict(zip(columns, split_evenly(config.probe_count, len(columns)), strict=True))
        for column, probes in probes_by_column.items():
            for feature in cell_model.encoder.list_features(column):
                features[feature, probes] = self._donor_features[feature, probes]
        for coordinate, column in zip(coordinates.tolist(), coordinate_columns, strict=True):
            points[coordinate, probes_by_column[column]] = self._donor_points[coordinate, probes_by_column[column]]

        is_found = compute_surprisals(PaddedColumns(points, config.probe_count)) > config.found_probe_surprisal
        found_count = np.count_nonzero(is_found)
        by_regression = np.fmax.reduce(cell_model.compute_residual_surprisals(features))
        regression_count = np.count_nonzero(by_regression > config.found_probe_surprisal)
        if len(columns) > 2 and found_count > 1.5 * regression_count:
            return True  # an interaction, of which additive terms see only a part
        # Regressions on few rows have cautious tails, so a probe counts as missed only among the ordinary rows.
        ordinary_surprisals = np.fmax.reduce(self._ordinary_surprisals[regression_indices], initial=0)
        ordinary_surprisals.sort()
        missed_surprisal = ordinary_surprisals[int(config.missed_probe_quantile * config.probe_count)]
        added_count = np.count_nonzero(is_found & (by_regression < missed_surprisal))
        return bool(added_count > config.min_added_power * regression_count + config.min_added_probe_count)
