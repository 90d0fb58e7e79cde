"""Which cell of a row is wrong: the one whose repair makes the row ordinary."""

from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from .encoding import add_series
from .imputation import predict_missing_values
from .model import CellModel, CellPredictions

_MAX_SUSPECT_COUNT = 4  # in one row
_MAX_TRIAL_COUNT = 6  # cells whose repair is tried, for each suspect


class CellDiagnosis(NamedTuple):
    """Arrays by (row, column)."""

    scores: np.ndarray  # surprisals, once the row's other suspects are repaired; NaN for a missing value
    marginal_scores: np.ndarray
    is_suspect: np.ndarray
    witnesses: np.ndarray  # for a suspect, the column whose regression it violates most; else -1
    predictions: CellPredictions


class _DiagnosisState(NamedTuple):
    """Arrays by (row, column), updated as suspects are added."""

    repaired: np.ndarray
    scores: np.ndarray
    is_suspect: np.ndarray
    witnesses: np.ndarray


class _JointRepair(NamedTuple):
    rows: np.ndarray
    is_repaired: np.ndarray  # by (index into `rows`, column)
    predictions: CellPredictions  # by (column, index into `rows`)


def compute_suspect_threshold(column_count: int) -> float:
    return float(np.log(column_count / CONFIG.cells.suspect_rate))


def diagnose_cells(model: CellModel, values: np.ndarray, with_predictions: bool = True) -> CellDiagnosis:
    """One wrong value makes all cells that it predicts surprising. Blame it alone, and repair it for the others."""
    marginal, scores = (part.T.copy() for part in model.compute_surprisals(model.encoder.encode(values)))
    is_wild = marginal > compute_suspect_threshold(values.shape[1])
    is_suspect, witnesses = np.zeros(values.shape, bool), np.full(values.shape, -1, np.int32)
    state = _DiagnosisState(values.astype(np.float64), scores, is_suspect, witnesses)
    _add_suspects(model, state, is_wild)
    joint_repair = _repair_wild_values(model, state, values, marginal, is_wild)

    predictions = model.predict(model.encoder.encode(state.repaired if with_predictions else state.repaired[:0]))
    if with_predictions:  # a misspelling keeps its correction, whatever the other cells predict
        np.copyto(predictions.values, state.repaired.T, where=(is_suspect & model.encoder.types.is_categorical).T)
    if with_predictions and joint_repair:  # the regressions would take the other repairs for measurements
        rows, is_repaired, joint_predictions = joint_repair
        for predicted, joint_part in zip(predictions, joint_predictions, strict=True):
            predicted[:, rows] = np.where(is_repaired.T, joint_part, predicted[:, rows])
    return CellDiagnosis(scores, marginal, is_suspect, witnesses, CellPredictions(*(part.T for part in predictions)))


def _repair_wild_values(
    model: CellModel, state: _DiagnosisState, values: np.ndarray, marginal: np.ndarray, is_wild: np.ndarray
) -> _JointRepair | None:
    """Repair a row's wild numbers jointly, in `state`, if that needs no more suspects. None if no row has several.

    Several wild values, such as the zeros of a failed instrument, predict each other, so no single repair helps.
    """
    is_wild_number = is_wild & model.encoder.types.is_numeric
    rows = np.flatnonzero((is_wild_number.sum(axis=1) > 1) & (state.is_suspect.sum(axis=1) > 1))
    if not len(rows):
        return None
    is_masked = is_wild_number[rows]
    predictions = predict_missing_values(model, np.where(is_masked, np.nan, values[rows]))
    repaired = np.where(is_masked, predictions.values.T, values[rows])
    joint_state = _create_joint_state(model, repaired, marginal[rows], is_masked)
    _add_suspects(model, joint_state, is_wild[rows])

    # A repair that makes a value wild counts twice.
    repaired_marginal = model.compute_surprisals(model.encoder.encode(state.repaired[rows])).marginal.T
    is_wild_repair = state.is_suspect[rows] & (repaired_marginal > compute_suspect_threshold(values.shape[1]))
    suspect_counts = state.is_suspect[rows].sum(axis=1)
    costs = suspect_counts + is_wild_repair.sum(axis=1)
    is_simpler = (joint_state.is_suspect.sum(axis=1) <= costs) | (suspect_counts == _MAX_SUSPECT_COUNT)
    for part, joint_part in zip(state, joint_state, strict=True):
        part[rows[is_simpler]] = joint_part[is_simpler]
    return _JointRepair(rows, is_masked & is_simpler[:, None], predictions)


def _add_suspects(model: CellModel, state: _DiagnosisState, is_wild: np.ndarray) -> None:
    """Blame and repair one cell of each row at a time, in place, until the row is ordinary."""
    repaired, scores, is_suspect, witnesses = state
    rows, threshold = np.arange(len(repaired)), compute_suspect_threshold(repaired.shape[1])
    for _ in range(_MAX_SUSPECT_COUNT):
        open_scores = np.where(is_suspect[rows], 0, np.nan_to_num(scores[rows]))
        is_open = open_scores.max(axis=1) > threshold
        rows, open_scores = rows[is_open], open_scores[is_open]
        if not len(rows):
            break
        # A category that is predicted from a wild value is not to blame for it.
        is_excluded, is_open_wild = is_suspect[rows], is_wild[rows] & ~is_suspect[rows]
        for classification in model.classifications:
            column = classification.column
            is_excluded[:, column] |= is_open_wild[:, classification.predictors].any(axis=1) & ~is_open_wild[:, column]
        suspects, repairs = _find_best_repairs(model, repaired[rows], open_scores, is_excluded)
        repaired[rows, suspects], is_suspect[rows, suspects] = repairs, True
        scores[rows, suspects], witnesses[rows, suspects] = open_scores.max(axis=1), open_scores.argmax(axis=1)
        remaining = _compute_remaining_scores(model, repaired[rows], is_suspect[rows])
        scores[rows] = np.where(is_suspect[rows], scores[rows], remaining)


def _create_joint_state(
    model: CellModel, repaired: np.ndarray, marginal: np.ndarray, is_suspect: np.ndarray
) -> _DiagnosisState:
    scores = np.where(is_suspect, marginal, _compute_remaining_scores(model, repaired, is_suspect))
    witnesses = np.where(is_suspect, np.arange(repaired.shape[1], dtype=np.int32), np.int32(-1))
    return _DiagnosisState(repaired, scores, is_suspect.copy(), witnesses)


def _compute_remaining_scores(model: CellModel, repaired: np.ndarray, is_suspect: np.ndarray) -> np.ndarray:
    """A repair is only an estimate: a cell that is ordinary without the suspects is not blamed for its error."""
    variants = (repaired, np.where(is_suspect, np.nan, repaired))
    return np.fmin(*(model.compute_surprisals(model.encoder.encode(variant)).conditional.T for variant in variants))


def _compute_implausibility(model: CellModel, values: np.ndarray, previous_scores: np.ndarray) -> np.ndarray:
    """Sum the violated regressions. Any member of an exact rule can be repaired, so add a normal log density too."""
    features = model.encoder.encode(values)
    # A repair is only an estimate: it need not meet a tight rule, only come much closer.
    tolerances = np.maximum(CONFIG.cells.repair_tolerance, previous_scores.T / 2)
    excess = np.fmax(model.compute_surprisals(features).conditional - tolerances, 0)
    if model.whitening_matrix is None:
        return add_series(excess)
    centred = np.nan_to_num(features[model.encoder.symmetric_features] - model.marginal_tails.medians[:, None])
    whitened = add_series(
        weights[:, None] * deviations for weights, deviations in zip(model.whitening_matrix.T, centred, strict=True)
    )
    return add_series(excess) + add_series(np.minimum(np.square(whitened) / 2, 50))


def _find_best_repairs(
    model: CellModel, values: np.ndarray, scores: np.ndarray, is_excluded: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Try the most surprising cell and its predictors. Returns each row's best column, and its repaired value."""
    rows, top_columns = np.arange(len(values)), scores.argmax(axis=1)
    priorities = np.full(scores.shape, -np.inf)
    for column in np.unique(top_columns).tolist():
        predictors = model.column_models[column].predictors.tolist() if column in model.column_models else []
        cells = np.ix_(top_columns == column, [column, *predictors])
        priorities[cells] = scores[cells]
    priorities[is_excluded | np.isnan(values)] = -np.inf
    predicted = model.predict(model.encoder.encode(values)).values.T
    # A category has few values, so it is no coincidence if one fits. And results are mistyped more often than terms.
    bonuses = CONFIG.cells.category_bonus * model.encoder.types.is_categorical
    bonuses[[rule.column for rule in model.rules if rule.kind != "function"]] = CONFIG.cells.derived_bonus
    best_columns, best_costs = top_columns.copy(), np.full(len(values), np.inf)
    for columns in np.argsort(-priorities, axis=1, kind="stable")[:, :_MAX_TRIAL_COUNT].T:
        tried = rows[priorities[rows, columns] > -np.inf]
        trial, cells = values[tried], (np.arange(len(tried)), columns[tried])
        trial[cells] = predicted[tried, columns[tried]]
        costs = _compute_implausibility(model, trial, scores[tried])
        costs -= bonuses[columns[tried]]
        is_better = costs < best_costs[tried]
        best_costs[tried[is_better]], best_columns[tried[is_better]] = costs[is_better], columns[tried[is_better]]
    return best_columns, predicted[rows, best_columns]
