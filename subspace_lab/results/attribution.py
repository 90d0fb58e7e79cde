"""The one answer to "which attributes, and which value?", for listings, explanations, events and exports."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..calibration.config import CONFIG
from ..cells.diagnosis import CellDiagnosis, compute_suspect_threshold, diagnose_cells
from ..cells.model import CellModel
from ..cells.rules import Rule, list_main_predictors
from ..models.ensemble import Scorer
from ..models.projection import Subspace
from ..search.auto.scoring import AutoScorer


class Cause(IntEnum):
    """Why a row stands out, or comes closest to that. Saved results hold these numbers."""

    NONE = 0  # the row has no values
    WILD_VALUE = 1  # the suspect is implausible by itself
    BROKEN_RULE = 2
    BROKEN_RELATION = 3  # the suspect contradicts its predictors
    EMPTY_REGION = 4  # no other row is near in a subspace, and no single value is to blame
    RARE_VALUE = 5  # one value is far out, but agrees with the rest of its row
    RARE_ROW = 6  # several values are, and they agree
    SENSOR_FAULT = 7  # the row lies in a fault of a sensor in a time series
    UNUSUAL_WINDOW = 8  # the rows around it are unlike any others, and no sensor is at fault


class RowDiagnosis(NamedTuple):
    """Arrays by row, or by (row, column)."""

    causes: np.ndarray
    is_attribute: np.ndarray
    suspects: np.ndarray  # the column that is most likely wrong, or -1
    intervals: np.ndarray  # by (row, lower or upper): the suspect's predicted interval
    cell_scores: np.ndarray
    is_suspect: np.ndarray
    predicted_values: np.ndarray

    def take(self, rows: np.ndarray | slice) -> RowDiagnosis:
        return RowDiagnosis(*(part[rows] for part in self))


@dataclass
class GroupAttributor:
    """Attributes the rows of one reference group, with Auto's evidence whatever method scored them."""

    auto_scorer: AutoScorer
    scorer: Scorer  # the same, but giving reference rows their own scores

    @property
    def cell_model(self) -> CellModel:
        return self.auto_scorer.cell_model

    def diagnose(self, values: np.ndarray, best_subspaces: np.ndarray | None) -> RowDiagnosis:
        """Diagnose rows. `best_subspaces` are Auto's indices, which are computed if they are not known."""
        cells, rows = diagnose_cells(self.cell_model, values), np.arange(len(values))
        best_subspaces = self.scorer.score(values).best if best_subspaces is None else best_subspaces
        suspects = np.where(cells.is_suspect, cells.scores, -1).argmax(axis=1)
        is_wild = cells.marginal_scores[rows, suspects] > compute_suspect_threshold(values.shape[1])
        witnesses = np.where(is_wild, -1, cells.witnesses[rows, suspects])
        intervals = np.column_stack([bounds[rows, suspects] for bounds in cells.predictions[1:]])
        suspects[~cells.is_suspect.any(axis=1)] = -1

        # Few combinations of these three occur, and they decide the answer.
        keys = np.ravel_multi_index((best_subspaces + 1, suspects + 1, witnesses + 1), self._key_shape)
        distinct_keys, key_indices = np.unique(keys, return_inverse=True)
        key_causes, key_masks = (
            np.empty(len(distinct_keys), np.int8),
            np.zeros((len(distinct_keys), values.shape[1]), bool),
        )
        for index, key in enumerate((np.column_stack(np.unravel_index(distinct_keys, self._key_shape)) - 1).tolist()):
            key_causes[index], subspace = self._attribute(*key)
            key_masks[index, list(subspace)] = True
        causes, is_attribute = key_causes[key_indices], key_masks[key_indices]
        is_rare_row = causes == Cause.RARE_ROW
        is_attribute[is_rare_row] = _select_rarest_cells(cells, is_rare_row)
        is_attribute = (is_attribute | cells.is_suspect) & ~np.isnan(values)
        intervals[suspects < 0] = np.nan
        return RowDiagnosis(
            causes, is_attribute, suspects, intervals, cells.scores, cells.is_suspect, cells.predictions.values
        )

    @cached_property
    def _subspaces(self) -> list[Subspace]:
        return self.auto_scorer.state.all_subspaces

    @property
    def _key_shape(self) -> tuple[int, ...]:
        return len(self._subspaces) + 1, *(self.auto_scorer.state.column_count + 1,) * 2

    def _attribute(self, best_index: int, suspect: int, witness: int) -> tuple[Cause, Subspace]:
        state, subspace = self.auto_scorer.state, self._subspaces[best_index] if best_index >= 0 else ()
        is_measured = 0 <= best_index < len(state.reported_subspaces)
        if suspect < 0:
            if best_index == state.full_space_index:
                return Cause.RARE_ROW, subspace
            return Cause.EMPTY_REGION if is_measured else Cause.RARE_VALUE if subspace else Cause.NONE, subspace
        if (rule := self._find_rule(suspect, witness)) is not None:
            return Cause.BROKEN_RULE, rule.subspace
        models = [
            self.cell_model.column_models[column]
            for column in (suspect, witness)
            if column in self.cell_model.column_models
        ]
        if witness < 0 or not models:
            return Cause.WILD_VALUE, (suspect,)
        if is_measured and suspect in subspace:
            return Cause.BROKEN_RELATION, subspace
        members = {
            suspect,
            witness,
            models[0].column,
            *list_main_predictors(models[0])[: CONFIG.wording.max_predictor_count],
        }
        # The search knows a dependency's members better than a regression, which sees only its trend.
        enclosing = (subspace for subspace in state.reported_subspaces if members <= set(subspace))
        return Cause.BROKEN_RELATION, next(enclosing, tuple(members))

    def _find_rule(self, suspect: int, witness: int) -> Rule | None:
        return next((rule for rule in self.cell_model.rules if {suspect, witness} <= set(rule.subspace)), None)


def select_top_cells(scores: np.ndarray, min_count: int = 2) -> np.ndarray:
    """Select each row's `min_count` highest cells, and a few more that are nearly as high."""
    order = np.argsort(-np.nan_to_num(scores, nan=-np.inf), axis=1, kind="stable")[:, : CONFIG.wording.max_rare_count]
    top_scores = np.take_along_axis(scores, order, axis=1)
    is_selected = (top_scores >= top_scores[:, :1] / 2) | (np.arange(order.shape[1]) < min_count)
    mask = np.zeros(scores.shape, bool)
    np.put_along_axis(mask, order, is_selected & ~np.isnan(top_scores), axis=1)
    return mask


def _select_rarest_cells(cells: CellDiagnosis, rows: np.ndarray) -> np.ndarray:
    return select_top_cells(np.fmax(cells.marginal_scores[rows], cells.scores[rows]))
