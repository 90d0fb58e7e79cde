"""Multinomial logistic regression of a category on a few other columns."""

import numpy as np

from ..calibration.config import CONFIG
from ..kernels.cells.stepwise import select_terms
from .design import ColumnModel, Design, TrainingSet
from .encoding import add_series

_MAX_NEWTON_STEP_COUNT = 20
_REWEIGHTING_COUNT = 3
_RIDGE = 0.02  # on terms of unit range; it keeps the weights of separable classes finite
_MIN_SCALE = 0.03  # of the standardised indicators' residuals
_MAX_WEIGHT_COUNT = 300  # Newton's method is cubic in this


def fit_classification(training: TrainingSet, column: int, candidates: np.ndarray) -> ColumnModel | None:
    """Fit one logit for each frequent level, and a last one for all others. None if no candidate predicts them."""
    design, levels = training.build_design(column, candidates), training.frequent_levels[column]
    if design is None or len(levels) < 2:
        return None
    indicators = training.features[column, design.rows] == levels[:, None]
    indicators = np.vstack([indicators, ~indicators.any(axis=0)]).astype(np.float64)

    selection = design.selection
    matrix = selection.matrix[selection.term_indices].take(selection.row_indices, axis=1)
    selected = _select_discriminating_terms(design, matrix, indicators)
    if not len(selected):
        return None

    ranges = np.ptp(matrix[selected], axis=1)
    weights = np.zeros((len(indicators), len(matrix) + 1))
    scaled_matrix = np.vstack([matrix[selected] / ranges[:, None], np.ones(len(design.rows))])
    weights[:, [*selected, -1]] = _fit_robust_softmax(scaled_matrix, indicators) / np.append(ranges, 1)
    return training.assemble_model(column, design, weights, len(weights))


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Compute probabilities from logits by (class, row)."""
    exponentials = np.exp(logits - logits.max(axis=0))
    return exponentials / add_series(exponentials)


def _select_discriminating_terms(design: Design, matrix: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    """Select by least squares on the standardised indicators, as in discriminant analysis."""
    config, (term_count, row_count) = CONFIG.cells, matrix.shape
    stacked = np.vstack([matrix, indicators / np.maximum(indicators.std(axis=1, keepdims=True), 0.1)])
    stacked -= stacked.mean(axis=1, keepdims=True)
    products, is_selected = stacked @ stacked.T, np.empty(term_count, bool)
    square_sums, term_gain = products.diagonal().copy(), config.term_penalty / row_count
    column_gain = max(term_gain, config.min_column_gain / len(indicators))
    term_candidates, is_main = design.selection.term_candidates, design.terms["low"] == -np.inf
    select_terms(products, term_candidates, is_main, term_gain, column_gain, row_count * _MIN_SCALE**2, is_selected)
    selected = np.flatnonzero(is_selected)
    importance = np.square(products[term_count:, selected]).sum(axis=0) * square_sums[selected]
    return selected[np.argsort(-importance, kind="stable")[: _MAX_WEIGHT_COUNT // len(indicators)]]


def _fit_robust_softmax(matrix: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    """Fit, and refit with less weight on the rows that are probably mislabelled. The last term is the constant."""
    weights = np.zeros((len(indicators), len(matrix)))
    weights[:, -1] = np.log(indicators.sum(axis=1) + 0.05)
    weights[:, -1] -= weights[:, -1].mean()
    weights = _fit_softmax(matrix, indicators, weights)
    frequencies = indicators.mean(axis=1) @ indicators
    for _ in range(_REWEIGHTING_COUNT):
        own_probabilities = (compute_softmax(weights @ matrix) * indicators).sum(axis=0)
        # A wrong label is drawn from all labels, so a rare level is not suspect for being rare.
        row_weights = own_probabilities / (own_probabilities + CONFIG.cells.mislabel_rate * frequencies)
        weights = _fit_softmax(matrix, indicators * row_weights, weights)
    return weights


def _fit_softmax(matrix: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Improve `weights` by (class, term) by Newton's method with step halving. `counts` are by (class, row)."""
    (class_count, term_count), row_weights = weights.shape, counts.sum(axis=0)
    weighted_matrix = matrix * np.sqrt(row_weights)

    def compute_loss(trial_weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = compute_softmax(trial_weights @ matrix)
        log_likelihood = row_weights @ np.log((probabilities * (counts > 0)).sum(axis=0) + 1e-300)
        return _RIDGE / 2 * np.square(trial_weights).sum() - log_likelihood, probabilities

    loss, probabilities = compute_loss(weights)
    for _ in range(_MAX_NEWTON_STEP_COUNT):
        gradient = (probabilities * row_weights - counts) @ matrix.T + _RIDGE * weights
        weighted = (probabilities[:, None] * weighted_matrix).reshape(class_count * term_count, -1)
        hessian = _RIDGE * np.eye(weights.size) - weighted @ weighted.T
        diagonal_blocks = (weighted @ weighted_matrix.T).reshape(class_count, term_count, term_count)
        classes = np.arange(class_count)
        hessian.reshape(class_count, term_count, class_count, term_count)[classes, :, classes] += diagonal_blocks
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(weights.shape)
        if (step * gradient).sum() < 0.5:  # the log likelihood that is left to gain
            break
        while (trial := compute_loss(weights - step))[0] > loss:
            step /= 2
        weights, (loss, probabilities) = weights - step, trial
    return weights
