"""The coordinates in which Auto measures distances, as sparse linear maps of the cell model's features."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ...calibration.config import CONFIG
from ...cells.model import CellModel
from ...data.scaling import compute_quantiles
from ...execution.local_threads import map_in_threads, split_by_cells
from ...kernels.auto.bags import BLOCK_ROW_COUNT
from ...kernels.cells.terms import CLIPPED, EQUALS, IS_MISSING, TERM_DTYPE, add_terms
from ...models.bagged import PaddedColumns

_SKEW_QUANTILES = sorted((*CONFIG.scoring.view_quantiles, 0.5))
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(np.clip(level, 0.003, 0.997)) for level in _SKEW_QUANTILES])
_CELLS_PER_PASS = 4  # that the kernel projects in the time of a pass of NumPy over one cell
_ANGLE_WEIGHT = 0.35  # opposite directions lie about as far apart as the ends of a column's bulk


class View(NamedTuple):
    terms: np.ndarray  # by ascending output
    columns: np.ndarray  # by coordinate, the column that it comes from; ascending

    def project(self, features: np.ndarray) -> PaddedColumns:
        """Compute the coordinates. Those of a missing value are NaN."""
        row_count = features.shape[1]
        padded = np.zeros((len(self.columns), math.ceil(row_count / BLOCK_ROW_COUNT) * BLOCK_ROW_COUNT), np.float32)

        def fill_block(coordinates: slice) -> None:
            start, stop = self.terms["output"].searchsorted([coordinates.start, coordinates.stop])
            add_terms(features, self.terms[start:stop], padded)

        map_in_threads(fill_block, split_by_cells(len(self.columns), row_count // _CELLS_PER_PASS))
        return PaddedColumns(padded, row_count)

    def restrict(self, coordinates: list[int]) -> View:
        """Return a view that leaves all other coordinates at zero."""
        return View(self.terms[np.isin(self.terms["output"], coordinates)], self.columns)

    def get_coordinates(self, columns: tuple[int, ...]) -> np.ndarray:
        starts, stops = self.columns.searchsorted(columns), self.columns.searchsorted(columns, "right")
        return np.array([index for bounds in zip(starts, stops, strict=True) for index in range(*bounds)], int)


def compute_series_quantiles(series: np.ndarray, indices: np.ndarray, levels: list[float]) -> np.ndarray:
    """Compute the quantiles of `series[indices]`, by (series, level)."""
    blocks = split_by_cells(len(indices), series.shape[1])
    return np.vstack(map_in_threads(lambda block: compute_quantiles(series[indices[block]].T, levels).T, blocks))


def fit_quantile_view(cell_model: CellModel, features: np.ndarray, columns: np.ndarray) -> View:
    """Put numeric columns on a coarse scale of quantiles, where only dependence can leave a region empty."""
    encoder, fractions = cell_model.encoder, np.array(CONFIG.scoring.view_quantiles)
    symmetric_features = encoder.symmetric_features[columns]
    all_knots = compute_series_quantiles(features, symmetric_features, fractions.tolist())
    coordinates: list[tuple[int, list[tuple]]] = []
    for column, feature, knots in zip(columns.tolist(), symmetric_features.tolist(), all_knots.tolist(), strict=True):
        if encoder.types.is_circular[column]:
            coordinates += _list_angle_coordinates(cell_model, column)
            continue
        segments = zip(knots, knots[1:], np.diff(fractions).tolist(), strict=False)
        terms = [(feature, CLIPPED, low, high, low, rise / (high - low)) for low, high, rise in segments if high > low]
        coordinates.append((column, terms))
    return _assemble_view(coordinates)


def fit_skew_view(cell_model: CellModel, features: np.ndarray) -> View:
    """Project normal scores onto the direction of the cloud's long tail (Móri, Rohatgi and Székely, 1993)."""
    encoder = cell_model.encoder
    columns = np.flatnonzero(encoder.types.is_numeric)
    all_knots = compute_series_quantiles(features, columns, _SKEW_QUANTILES)
    lows, highs = all_knots[:, :-1], all_knots[:, 1:]
    # Equal knots share the mean of their normal scores.
    is_tied = all_knots[:, :, None] == all_knots[:, None, :]
    rises = np.diff(is_tied @ _NORMAL_SCORES / np.maximum(is_tied.sum(axis=2), 1))
    is_segment = highs > lows
    outputs = is_segment.nonzero()[0]
    terms = np.zeros(len(outputs), TERM_DTYPE)
    terms["output"], terms["feature"], terms["kind"] = outputs, columns[outputs], CLIPPED
    terms["low"], terms["high"] = lows[is_segment], highs[is_segment]
    terms["weight"] = rises[is_segment] / (highs - lows)[is_segment]
    terms["mean"] = np.clip(np.median(all_knots, axis=1)[outputs], terms["low"], terms["high"])
    scores = View(terms, columns).project(features).values
    scores -= scores.mean(axis=1, keepdims=True)
    terms["weight"] *= (scores @ np.square(scores).sum(axis=0) / scores.shape[1])[outputs]
    terms["output"] = 0
    return View(terms, np.zeros(1, int))


def fit_range_view(cell_model: CellModel, ranges: np.ndarray | float) -> View:
    """Divide numbers by `ranges`, and give each frequent level of a category a coordinate of its own."""
    encoder = cell_model.encoder
    weights = (encoder.statistics.spread / ranges).tolist()
    coordinates: list[tuple[int, list[tuple]]] = []
    for column in range(encoder.column_count):
        if encoder.types.is_circular[column]:
            coordinates += _list_angle_coordinates(cell_model, column)
        elif encoder.types.is_categorical[column]:
            levels = cell_model.level_models[column].frequent_levels.tolist()
            # Two levels lie as far apart as the ends of a range. The rare levels share the last coordinate.
            indicators = [(column, EQUALS, level, 0, 0, math.sqrt(0.5)) for level in levels]
            coordinates += [(column, [indicator]) for indicator in indicators]
            coordinates.append((column, [(*indicator[:-1], -indicator[-1]) for indicator in indicators]))
        else:
            coordinates.append((column, [(column, CLIPPED, -np.inf, np.inf, 0, weights[column])]))
    return _assemble_view(coordinates)


def _list_angle_coordinates(cell_model: CellModel, column: int) -> list[tuple[int, list[tuple]]]:
    cosine_feature = cell_model.encoder.cosine_features[column]
    return [(column, [(cosine_feature + offset, CLIPPED, -1, 1, 0, _ANGLE_WEIGHT)]) for offset in range(2)]


def _assemble_view(coordinates: list[tuple[int, list[tuple]]]) -> View:
    terms = [
        (output, *term)
        for output, (column, own_terms) in enumerate(coordinates)
        for term in (*own_terms, (column, IS_MISSING, 0, 0, 0, np.nan))
    ]
    return View(np.array(terms, TERM_DTYPE), np.array([column for column, _ in coordinates], int))
