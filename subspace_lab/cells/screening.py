"""Each column's candidate predictors, from correlations and partial correlations."""

import numpy as np

from ..calibration.config import CONFIG
from ..execution.local_threads import map_in_threads
from ..execution.slices import split_by_size
from ..kernels.cells.ranking import rank_partners
from .design import TrainingSet

_BLOCK_CELL_COUNT = 1_000_000  # correlations that a thread holds at once
_MIN_BLOCK_COLUMN_COUNT = 32
_MAX_INVERTED_COUNT = 400  # partial correlations cost the cube of the number of columns
_MAX_INDICATOR_COUNT = 6
_FALSE_CANDIDATE_RATE = 0.01  # the chance that a column of noise gets a candidate


def find_candidates(training: TrainingSet) -> list[np.ndarray]:
    """Find, for each column, the columns that may predict it, the most promising first."""
    encoder, max_count = training.encoder, CONFIG.cells.max_candidate_count
    column_count, row_count = encoder.column_count, training.features.shape[1]
    summaries, summary_columns = _build_summaries(training)
    starts = np.searchsorted(summary_columns, np.arange(column_count + 1))
    # The likelihood-ratio statistic of a correlation r is -n log(1 - r^2).
    min_statistic = 2 * np.log(column_count / _FALSE_CANDIDATE_RATE) if column_count > max_count + 1 else -1
    partners = np.empty((column_count, max_count), np.int64)

    def rank_block(columns: slice) -> None:
        correlations = summaries[starts[columns.start] : starts[columns.stop]] @ summaries.T
        min_square = -np.expm1(-min_statistic / row_count)
        rank_partners(correlations, summary_columns, starts[columns.start], min_square, partners)

    block_size = max(_MIN_BLOCK_COLUMN_COUNT, _BLOCK_CELL_COUNT // len(summaries) // 2)
    map_in_threads(rank_block, split_by_size(column_count, block_size))
    if (partial_correlations := _compute_partial_correlations(training)) is not None:
        partial_partners = np.empty((column_count, max_count - 4), np.int64)
        min_square = -np.expm1(-min_statistic / (row_count - column_count))
        rank_partners(partial_correlations, np.arange(column_count), 0, min_square, partial_partners)
        partners = np.hstack([partners[:, :2], partial_partners, partners])
    distinct_partners = ([partner for partner in dict.fromkeys(ranked) if partner >= 0] for ranked in partners.tolist())
    return [np.array(ranked[:max_count], int) for ranked in distinct_partners]


def _build_summaries(training: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Build a few normalised functions of each column, by (function, row), and the column of each."""
    encoder, types = training.encoder, training.encoder.types
    numeric_columns = np.flatnonzero(types.is_numeric)
    symmetric_values = training.features[encoder.symmetric_features[numeric_columns]]
    lines = _normalize(symmetric_values, training.is_usable[numeric_columns])
    parts, columns = [lines, np.abs(lines)], [numeric_columns, numeric_columns]
    for column in np.flatnonzero(types.is_categorical).tolist():
        levels = training.frequent_levels[column][:_MAX_INDICATOR_COUNT]
        parts.append(training.features[column] == (levels if len(levels) else np.zeros(1))[:, None])
        columns.append(np.full(len(parts[-1]), column))
    for column in encoder.circular_columns:
        parts.append(training.features[encoder.cosine_features[column] + np.arange(2)])
        columns.append(np.full(2, column))
    summary_columns = np.concatenate(columns)
    order = np.argsort(summary_columns, kind="stable")
    return _normalize(np.vstack(parts)[order], training.is_usable[summary_columns[order]]), summary_columns[order]


def _compute_partial_correlations(training: TrainingSet) -> np.ndarray | None:
    """Test each pair given all other columns: a term of a sum or ratio may hardly correlate with the result alone."""
    encoder, row_count = training.encoder, training.features.shape[1]
    column_count = encoder.column_count
    if column_count > min(_MAX_INVERTED_COUNT, row_count // 3):
        return None
    magnitudes, plain_features = np.zeros((column_count, column_count)), np.arange(column_count)
    views = [plain_features]
    if len(encoder.log_columns):
        views.append(np.where(encoder.log_features >= 0, encoder.log_features, plain_features))
    for features in views:
        lines = _normalize(training.features[features], training.is_usable)
        precision = np.linalg.inv((lines @ lines.T).astype(np.float64) + 1e-4 * np.eye(column_count))
        deviations = np.sqrt(precision.diagonal())
        magnitudes = np.maximum(magnitudes, np.abs(precision) / np.outer(deviations, deviations))
    return magnitudes.astype(np.float32)


def _normalize(values: np.ndarray, is_usable: np.ndarray) -> np.ndarray:
    """Centre each series and give it unit length, with zeros in its unusable cells."""
    values = np.where(is_usable, values, np.float32(0))
    values -= (values.sum(axis=1) / np.maximum(is_usable.sum(axis=1), 1).astype(np.float32))[:, None]
    values *= is_usable
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), np.float32(1e-12))
    return values
