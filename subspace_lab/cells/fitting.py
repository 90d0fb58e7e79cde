"""Fit the cell model, as tasks: prepare the training set, regress each column, and calibrate the residuals."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..calibration.tails import TailModel
from ..data.column_types import ColumnTypes
from ..execution.blas import limit_blas_threads
from ..execution.executor import Executor, split_into_batches
from ..execution.local_threads import map_in_threads
from ..execution.tasks import raise_if_cancelled
from .classification import fit_classification
from .design import ColumnModel, TrainingSet
from .encoding import FeatureEncoder, split_row_indices
from .levels import LevelModel
from .model import CellModel
from .regression import fit_regression
from .screening import find_candidates
from .terms import OfferedTerms

_MAX_WHITENED_COUNT = 100
_RIDGE = 0.02


class _Preparation(NamedTuple):
    marginal_model: CellModel
    training: TrainingSet
    candidates: list[np.ndarray]


@limit_blas_threads()
def fit_cell_model(values: np.ndarray, types: ColumnTypes, seed: int, executor: Executor) -> CellModel:
    """Fit to rows by attributes in the user's units. All rows calibrate the tails, and a sample fits the terms."""
    preparation = _prepare(values, types, seed)
    targets = [(column, candidates) for column, candidates in enumerate(preparation.candidates) if len(candidates)]
    column_models: list[ColumnModel] = []
    if targets:
        training = executor.broadcast(TrainingSet.share_products, preparation.training, preparation.candidates)
        seconds_per_target = CONFIG.costs.regression_per_row * preparation.training.features.shape[1]
        batches = split_into_batches(len(targets), seconds_per_target)
        tasks = [(training, targets[batch]) for batch in batches]
        for models in executor.stream("predicting columns", _fit_columns, tasks, [len(task[1]) for task in tasks]):
            column_models += models

    encoder = preparation.marginal_model.encoder
    used_features = [encoder.symmetric_features, *(model.terms["feature"] for model in column_models)]
    used_features.append(encoder.log_features[[model.column for model in column_models if model.is_log]])
    model = replace(
        preparation.marginal_model,
        encoder=encoder.restrict(np.concatenate(used_features)),
        regressions=[model for model in column_models if not types.is_categorical[model.column]],
        classifications=[model for model in column_models if types.is_categorical[model.column]],
    )
    z_scores = _compute_by_rows(
        lambda block: model.compute_z_scores(model.encoder.encode(block)),
        values if model.regressions else values[:1],
        len(model.regressions),
    )
    # The residuals of a count lie about one unit apart, which is two rounding errors.
    steps = [0 if fit.is_log else 4 * fit.rounding_error / fit.min_scale for fit in model.regressions]
    model.residual_tails = TailModel.fit(z_scores, 1.0, steps=np.array(steps))
    is_exact = np.array([regression.is_exact for regression in model.regressions], bool)
    model.residual_tails.parameters[is_exact] = TailModel.fit(z_scores[is_exact], 1.0, CONFIG.rule_tail).parameters
    return model


def _prepare(values: np.ndarray, types: ColumnTypes, seed: int) -> _Preparation:
    config, (row_count, column_count) = CONFIG.cells, values.shape
    fit_row_count = max(config.fit_cell_count // column_count, config.min_fit_row_count)
    rows = np.sort(np.random.default_rng(seed).permutation(row_count)[:fit_row_count])
    encoder = FeatureEncoder.fit(values[rows], types)
    features = encoder.encode(values[rows])
    level_models = {
        column: LevelModel.fit(values[:, column], levels)
        for column, levels in enumerate(types.levels)
        if levels is not None
    }
    symmetric_encoder, statistics = encoder.restrict(encoder.symmetric_features), encoder.statistics
    symmetric = _compute_by_rows(
        lambda block: symmetric_encoder.encode(block)[encoder.symmetric_features], values, column_count
    )
    tie_widths = statistics.tie_width / np.where(encoder.prefers_log, statistics.centre, statistics.spread)
    marginal_model = CellModel(encoder, TailModel.fit(symmetric, tie_widths / 2), level_models, [], [])

    # A value that no clean sample of this size would hold must not bend a regression towards itself.
    is_usable = marginal_model.compute_surprisals(features).marginal < np.log(row_count) + 2
    frequent_levels = {column: model.frequent_levels for column, model in level_models.items()}
    offered_terms = OfferedTerms.build(encoder, features, is_usable, frequent_levels)
    training = TrainingSet(encoder, features, is_usable, frequent_levels, offered_terms)
    marginal_model.whitening_matrix = _fit_whitening_matrix(training, marginal_model.marginal_tails.medians)
    has_rows = row_count >= config.min_row_count and column_count > 1
    return _Preparation(marginal_model, training, find_candidates(training) if has_rows else [])


def _compute_by_rows(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, series_count: int) -> np.ndarray:
    """Apply `function` to blocks of rows, and join its float32 results by (series, row)."""
    results = np.empty((series_count, len(values)), np.float32)

    def fill_block(rows: slice) -> None:
        results[:, rows] = function(values[rows])

    map_in_threads(fill_block, split_row_indices(*values.shape))
    return results


def _fit_whitening_matrix(training: TrainingSet, medians: np.ndarray) -> np.ndarray | None:
    encoder, row_count = training.encoder, training.features.shape[1]
    if encoder.column_count > min(_MAX_WHITENED_COUNT, row_count // 3):
        return None
    is_counted = training.is_usable & ~encoder.types.is_categorical[:, None]
    centred = np.where(is_counted, training.features[encoder.symmetric_features] - medians[:, None], 0)
    covariance = centred @ centred.T / row_count
    # The ridge leaves thin relations to the regressions. A category gets an infinite variance.
    variances = covariance.diagonal()
    return np.linalg.inv(np.linalg.cholesky(covariance + np.diag(np.where(variances > 0, _RIDGE * variances, 1e30))))


def _fit_columns(training: TrainingSet, targets: list[tuple[int, np.ndarray]]) -> list[ColumnModel]:
    models = []
    for column, candidates in targets:
        raise_if_cancelled()
        fit = fit_classification if training.encoder.types.is_categorical[column] else fit_regression
        if (model := fit(training, column, candidates)) is not None:
            models.append(model)
    return models
