"""What the grouping of flagged rows compares: each row's kind, main column and direction."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..calibration.config import CONFIG
from ..data.scaling import compute_quantiles
from ..monitoring.alarms import Symptom
from ..pipeline.reference_groups import iterate_group_rows
from ..pipeline.rows import Rows
from ..temporal.kinds import FaultKind
from .attribution import Cause, RowDiagnosis
from .ranked_table import RankedTable
from .series_cells import build_overlay

REPEATED, EXTREME, RULE, RELATION, FAULT, WINDOW = "repeated", "extreme", "rule", "relation", "fault", "window"
_UNDIRECTED_KINDS = (WINDOW, "stuck", "decoupled", "noise", "pattern")
_KIND_BY_CAUSE = {
    Cause.NONE: EXTREME,
    Cause.WILD_VALUE: EXTREME,
    Cause.RARE_VALUE: EXTREME,
    Cause.RARE_ROW: EXTREME,
    Cause.BROKEN_RULE: RULE,
    Cause.BROKEN_RELATION: RELATION,
    Cause.EMPTY_REGION: RELATION,
    Cause.SENSOR_FAULT: FAULT,
    Cause.UNUSUAL_WINDOW: WINDOW,
}
_MIN_REPEAT_COUNT = 3
_MIN_FLAGGED_FRACTION = 0.5  # of the rows with a repeated value


@dataclass(frozen=True)
class UsualRows:
    """A sample of the unflagged fitted rows."""

    values: np.ndarray
    is_numeric: np.ndarray  # by column: neither a category nor an angle

    @cached_property
    def ranges(self) -> np.ndarray:
        """By (lower or upper, column): the range that most rows have."""
        return compute_quantiles(self.values, CONFIG.wording.usual_quantiles)

    def correlate_columns(self, column_index: int, other_indices: np.ndarray) -> np.ndarray:
        """Compute Spearman correlations. Those of a category, an angle or a constant are 0."""
        return self._unit_ranks[other_indices] @ self._unit_ranks[column_index]

    @cached_property
    def _unit_ranks(self) -> np.ndarray:
        ranks = pd.DataFrame(self.values).rank()
        centred_ranks = np.nan_to_num((ranks - ranks.mean()).to_numpy().T) * self.is_numeric[:, None]
        return centred_ranks / np.maximum(np.linalg.norm(centred_ranks, axis=1, keepdims=True), 1e-9)


class FlagEvidence(NamedTuple):
    """Arrays by flagged row, highest score first."""

    positions: np.ndarray
    kinds: np.ndarray  # one of the constants above, or the lower-case name of a `FaultKind`
    is_attribute: np.ndarray  # by (row, column)
    main_columns: np.ndarray  # the suspect or the most extreme column; -1 if there is none
    values: np.ndarray  # in the main column
    predicted_values: np.ndarray  # in the main column
    directions: np.ndarray  # 1 for too high, -1 for too low, and 0 if neither applies
    repeat_ids: np.ndarray  # shared by the rows with the same repeated value; -1 for the others
    usual: UsualRows

    def take(self, row_indices: np.ndarray) -> FlagEvidence:
        return self._replace(**{name: getattr(self, name)[row_indices] for name in self._fields if name != "usual"})


def collect_evidence(result: RankedTable, rows: Rows, with_cells: bool = True) -> FlagEvidence:
    """Diagnose the flagged `rows`."""
    diagnosis, row_indices = result.diagnose_rows(rows, with_cells), np.arange(len(rows.positions))
    kinds = _find_kinds(result, rows, diagnosis)
    is_attribute, main_columns = diagnosis.is_attribute.copy(), diagnosis.suspects.copy()
    is_numeric = result.column_types.is_numeric
    usual = UsualRows(_sample_usual_values(result, result.origin.fitted_state.pooled_index), is_numeric)
    attribute_scores = np.where(is_attribute, np.nan_to_num(diagnosis.cell_scores), -1)
    lacks_column = (main_columns < 0) & ~np.isin(kinds, (RULE, RELATION))
    main_columns[lacks_column] = attribute_scores[lacks_column].argmax(axis=1)

    repeat_ids = np.full(len(kinds), -1)
    is_repeated = _find_repeated_values(result, rows, is_attribute, is_numeric)
    is_repeated[diagnosis.causes == Cause.SENSOR_FAULT] = False
    for repeat_id, repeated_value in enumerate(np.unique(rows.values[is_repeated])):
        has_value = is_repeated & (rows.values == repeated_value)
        is_member = has_value.any(axis=1) & (repeat_ids < 0)
        kinds[is_member], repeat_ids[is_member] = REPEATED, repeat_id
        is_attribute[is_member], main_columns[is_member] = has_value[is_member], has_value[is_member].argmax(axis=1)

    values = rows.values[row_indices, main_columns].astype(float)
    predicted_values = diagnosis.predicted_values[row_indices, main_columns].astype(float)
    directions = np.sign(np.nan_to_num(values - predicted_values)).astype(int)
    is_marginal = np.isin(kinds, (EXTREME, REPEATED))
    directions[is_marginal] = _find_tails(result, rows, main_columns)[is_marginal]
    directions[(main_columns < 0) | ~is_numeric[main_columns] | np.isin(kinds, _UNDIRECTED_KINDS)] = 0
    return FlagEvidence(
        rows.positions, kinds, is_attribute, main_columns, values, predicted_values, directions, repeat_ids, usual
    )


def _find_kinds(result: RankedTable, rows: Rows, diagnosis: RowDiagnosis) -> np.ndarray:
    kinds = np.array([_KIND_BY_CAUSE[Cause(cause)] for cause in diagnosis.causes], object)
    fault_indices = np.flatnonzero((kinds == FAULT) & (diagnosis.suspects >= 0))
    if result.episodes is not None and len(fault_indices):
        cell_kinds = build_overlay(result, rows.positions[fault_indices], with_cells=False).kinds
        fault_kinds = cell_kinds[np.arange(len(fault_indices)), diagnosis.suspects[fault_indices]]
        kinds[fault_indices] = [FaultKind(kind).name.lower() for kind in fault_kinds]
    if result.stream_evidence is not None:
        alarms = result.stream_evidence.alarms.select_rows(rows.positions)
        row_indices, first_alarms = np.unique(alarms.positions, return_index=True)
        kinds[row_indices] = [Symptom(symptom).kind.name.lower() for symptom in alarms.symptoms[first_alarms]]
    return kinds


def _sample_usual_values(result: RankedTable, reference_index: int) -> np.ndarray:
    state = result.origin.fitted_state
    sample_indices = state.sample.limit(
        state.reference_groups[reference_index].reference, CONFIG.wording.reference_row_count
    )
    is_usual = np.asarray(result.origin.row_scores[state.sample.positions[sample_indices]]) <= result.threshold
    return state.sample.values[sample_indices[is_usual] if is_usual.any() else sample_indices]


def _find_tails(result: RankedTable, rows: Rows, main_columns: np.ndarray) -> np.ndarray:
    """Return 1 or -1 for each row whose main value lies in the upper or lower tail of its group, and else 0."""
    tails, tail_fraction = np.zeros(len(main_columns), int), CONFIG.wording.interior_fraction
    for reference_index, row_indices in iterate_group_rows(result.reference_index_of_group[rows.groups]):
        quantiles = compute_quantiles(_sample_usual_values(result, reference_index), [tail_fraction, 1 - tail_fraction])
        values = rows.values[row_indices, main_columns[row_indices]]
        lower_bounds, upper_bounds = quantiles[:, main_columns[row_indices]]
        tails[row_indices] = (values > upper_bounds).astype(int) - (values < lower_bounds)
    return tails


def _find_repeated_values(
    result: RankedTable, rows: Rows, is_attribute: np.ndarray, is_numeric: np.ndarray
) -> np.ndarray:
    """Mark the cells that hold a column's minimum or maximum, if that recurs and mostly in flagged rows."""
    sample = result.origin.fitted_state.sample
    is_usual = np.asarray(result.origin.row_scores[sample.positions]) <= result.threshold
    rows_per_sampled_row = len(result.row_scores) / len(sample.positions)
    is_repeated = np.zeros(rows.values.shape, bool)
    for column_index in np.flatnonzero(is_numeric & (is_attribute.sum(axis=0) >= _MIN_REPEAT_COUNT)):
        values, usual_values = rows.values[:, column_index], sample.values[is_usual, column_index]
        for sign in (1, -1):
            limit = sign * np.fmax.reduce(sign * values)
            is_at_limit = values == limit
            usual_count = rows_per_sampled_row * np.count_nonzero(sign * usual_values >= sign * limit)
            is_recurring = np.count_nonzero(is_at_limit & is_attribute[:, column_index]) >= _MIN_REPEAT_COUNT
            if is_recurring and is_at_limit.sum() >= _MIN_FLAGGED_FRACTION * (is_at_limit.sum() + usual_count):
                is_repeated[:, column_index] |= is_at_limit
    return is_repeated
