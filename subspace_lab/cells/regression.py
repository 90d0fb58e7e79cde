"""Robust additive regression of a number or an angle on a few other columns, with a model of the residual's scale."""

import math
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..kernels.cells.features import MAX_MAGNITUDE
from ..kernels.cells.regression import FitSettings, TermSelection, fit_terms, summarize_errors
from ..kernels.cells.terms import CLIPPED, EQUALS, TERM_DTYPE
from .design import ColumnModel, Design, TrainingSet
from .terms import ADDED_VARIANCE, join_terms

_MAX_TRIM_COUNT = 5
_SELECTION_COST = 5  # degrees of freedom for each selected term
_ROUNDING_STEPS = np.array([1.0, 3, 10, 50])


class _Fit(NamedTuple):
    selected: np.ndarray
    weights: np.ndarray  # by (response, term), with the intercept last
    residuals: np.ndarray


class _ErrorSummary(NamedTuple):
    relative_error: float  # the mean error over the mean deviation from the median
    mean_log_error: float
    inexact_fraction: float
    obeying_fraction: float  # of rows within the tolerance of an exact rule
    informative_count: int  # rows where the target is not at its median
    informative_obeying_count: int


class _MeanFit(NamedTuple):
    fit: _Fit
    errors: _ErrorSummary
    is_log: bool
    spread: float  # of the feature that was fitted
    tie_scale: float  # in that feature's units: one step of a discrete column is no outlier


def fit_regression(training: TrainingSet, column: int, candidates: np.ndarray) -> ColumnModel | None:
    """Fit the column's mean and the scale of its residuals. None if no candidate predicts it."""
    design = training.build_design(column, candidates)
    if design is None:
        return None
    config, statistics = CONFIG.cells, training.encoder.statistics
    is_line = (design.terms["kind"] == CLIPPED) & (design.terms["low"] == -np.inf)
    is_plain = design.terms["feature"] < training.encoder.column_count
    is_plain_line, is_other_line = is_line & is_plain, is_line & ~is_plain
    fit, errors, is_log, spread, tie_scale = _fit_mean(training, column, design, is_plain_line, is_other_line)
    if not len(fit.selected):
        return None

    # A column that is nearly always the same obeys any rule in those rows.
    is_exact = (
        errors.obeying_fraction >= config.rule_support
        and errors.informative_obeying_count > 0.8 * errors.informative_count
        and errors.informative_count > 3 * len(fit.selected) + 3
    )
    scale_weights, mean_scale, min_scale = _fit_scale(design, fit)
    model = training.assemble_model(column, design, np.vstack([fit.weights, scale_weights]), len(fit.weights))
    residual_scale = max(mean_scale, config.min_scale * spread)
    if residual_scale < config.rule_tolerance * spread:
        rounding_terms = _build_rounding_terms(training, design, fit, residual_scale)
        model = model._replace(terms=join_terms([model.terms, rounding_terms]))

    is_straight = (is_other_line if is_log else is_plain_line) | (design.terms["kind"] == EQUALS)
    curved = fit.selected[~is_straight[fit.selected]]
    curvature = fit.weights[0, curved] @ design.compute_covariance(curved) @ fit.weights[0, curved]
    rounding_error = statistics.resolution[column] / 2 / (statistics.log_floor if is_log else statistics.spread)[column]
    min_scale = max(min_scale, 0 if is_exact else tie_scale, config.min_scale * spread)
    return model._replace(
        is_log=is_log,
        min_scale=float(min(min_scale, MAX_MAGNITUDE)),
        rounding_error=float(rounding_error if errors.inexact_fraction > 0.1 or not is_exact else 0),
        residual_scale=residual_scale,
        is_exact=is_exact,
        is_linear=bool(curvature < (config.rule_tolerance * spread) ** 2),
    )


def _fit_mean(
    training: TrainingSet, column: int, design: Design, is_plain_line: np.ndarray, is_other_line: np.ndarray
) -> _MeanFit:
    """Fit the column as it is and as a logarithm, and keep the closer fit."""
    encoder, config, statistics = training.encoder, CONFIG.cells, training.encoder.statistics
    spread, log_feature = statistics.spread[column], encoder.log_features[column]
    log_unit, tie_scale = statistics.log_floor[column] / spread, statistics.tie_width[column] / 2 / spread
    rounding_error = min(statistics.resolution[column] / 2 / spread, 5 * config.rule_tolerance)

    def take_features(first_feature: int, feature_count: int = 1) -> np.ndarray:
        features = training.features[first_feature : first_feature + feature_count]
        return features.take(design.rows, axis=1).astype(np.float64)

    def fit_feature(responses: np.ndarray, is_log: bool, feature_spread: float, feature_tie_scale: float) -> _MeanFit:
        is_main, min_scale = is_other_line if is_log else is_plain_line, config.min_scale * feature_spread
        fit = _fit_terms(design.selection, is_main, responses, is_log, min_scale, feature_tie_scale, _MAX_TRIM_COUNT)
        logarithms, tolerance = responses[0] if is_log else np.empty(0), config.rule_tolerance * feature_spread
        errors = summarize_errors(
            fit.residuals, target[0], logarithms, log_unit, tolerance, rounding_error, config.min_scale
        )
        return _MeanFit(fit, _ErrorSummary(*errors), is_log, feature_spread, feature_tie_scale)

    target = take_features(column)
    responses = take_features(encoder.cosine_features[column], 2) if encoder.types.is_circular[column] else target
    plain = fit_feature(responses, False, 1.0, tie_scale)
    # A product of columns that are not skewed is nearly a sum, so a poor plain fit rules it out.
    is_close = plain.errors.relative_error < config.max_product_error
    may_be_product = is_close or statistics.is_skewed[column] or statistics.tie_probability[column] > 0.05
    if log_feature < 0 or not may_be_product or not plain.errors.relative_error > 0:
        return plain
    logarithms = take_features(log_feature)
    ascending = np.sort(logarithms[0])
    nonpositive_count = ascending.searchsorted(0, "right")
    if nonpositive_count == len(ascending) or ascending[nonpositive_count] == ascending[-1]:
        return plain
    median_unit = math.exp(ascending[len(ascending) // 2]) * log_unit
    log_spread = float(ascending[-1] - ascending[nonpositive_count])
    logarithmic = fit_feature(logarithms, True, log_spread, tie_scale / median_unit)
    # Values at or below zero are far out on a logarithmic scale, so there it must fit clearly better.
    margin = config.log_margins[bool(nonpositive_count)]
    return logarithmic if logarithmic.errors.mean_log_error < plain.errors.mean_log_error - margin else plain


def _fit_terms(
    selection: TermSelection,
    is_main: np.ndarray,
    responses: np.ndarray,
    is_log: bool,
    min_scale: float,
    tie_scale: float,
    max_fit_count: int,
) -> _Fit:
    config = CONFIG.cells
    settings = FitSettings(
        is_log,
        min_scale,
        float(tie_scale),
        max_fit_count,
        config.term_penalty,
        config.min_column_gain,
        config.trim_deviations,
        config.rule_support,
    )
    weights, residuals = np.empty((len(responses), len(is_main) + 1)), np.empty(responses.shape[1])
    fit_terms(selection, is_main, responses, settings, weights, residuals)
    return _Fit(weights[0, :-1].nonzero()[0], weights, residuals)


def _build_rounding_terms(training: TrainingSet, design: Design, fit: _Fit, residual_scale: float) -> np.ndarray:
    """Add the variance that rounding gives a predictor's logarithm, which is large only for its smallest values."""
    statistics, terms = training.encoder.statistics, []
    for term_index in fit.selected.tolist():
        term, weight = design.terms[term_index], fit.weights[0, term_index]
        column = design.candidates[design.selection.term_candidates[term_index]]
        if term["feature"] != training.encoder.log_features[column] or term["low"] != -np.inf:
            continue
        step, centre, spread = statistics.resolution[column], statistics.centre[column], statistics.spread[column]
        # A count is exact. The residuals tell the two apart, at the typical value.
        if 0 < abs(weight) * step < 4 * residual_scale * centre:
            knots, variances = (_ROUNDING_STEPS * step - centre) / spread, np.square(weight / 2 / _ROUNDING_STEPS)
            for low, high, slope in zip(knots, knots[1:], np.diff(variances) / np.diff(knots), strict=False):
                if low < high - 1e-6:
                    terms.append((ADDED_VARIANCE, column, CLIPPED, low, high, high, slope))
    return np.array(terms, TERM_DTYPE)


def _fit_scale(design: Design, fit: _Fit) -> tuple[np.ndarray, float, float]:
    """Regress the clipped absolute residuals on the predictors' terms.

    Returns the weights of all terms with the intercept, the mean scale, and the least scale to use.
    """
    row_count, selection = len(fit.residuals), design.selection
    magnitudes, rank = np.abs(fit.residuals), int(0.9 * row_count)
    np.minimum(magnitudes, 3 * np.partition(magnitudes, rank)[rank], out=magnitudes)
    # In-sample residuals are smaller than those of new rows, the more so as the terms were selected.
    magnitudes *= math.sqrt(math.pi / 2) * (1 + _SELECTION_COST * len(fit.selected) / row_count)
    mean_scale = float(magnitudes.sum()) / row_count

    selected_counts = np.bincount(selection.term_candidates[fit.selected], minlength=len(design.candidates))
    offered = selected_counts[selection.term_candidates].nonzero()[0]
    selection = selection._replace(
        term_indices=selection.term_indices[offered],
        term_candidates=selection.term_candidates[offered],
        zero_fractions=selection.zero_fractions[offered],
    )
    is_main, min_scale = np.zeros(len(offered), bool), CONFIG.cells.min_scale
    scale_fit = _fit_terms(selection, is_main, magnitudes[None], False, min_scale, tie_scale=0, max_fit_count=1)
    weights = np.zeros(len(design.terms) + 1)
    weights[offered], weights[-1] = scale_fit.weights[0, :-1], scale_fit.weights[0, -1]

    scales = magnitudes - scale_fit.residuals
    scales.partition(row_count // 10)
    # Few rows cannot show where the residuals are small.
    min_fraction = max(0.25, 1 - math.sqrt(row_count) / 50)
    return weights, mean_scale, max(scales[row_count // 10], min_fraction * mean_scale)
