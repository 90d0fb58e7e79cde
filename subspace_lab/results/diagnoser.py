"""Diagnoses any rows of a result: from the stored diagnosis if it has them, else with models fitted on first use."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..calibration.config import CONFIG
from ..cells.encoding import split_rows
from ..execution.executor import Executor
from ..models.bagged import Bagged
from ..models.duplicates import DeduplicatingScorer
from ..pipeline.fitted_state import FittedState
from ..pipeline.fitting import create_group_context, search_subspaces
from ..pipeline.reference_groups import iterate_group_rows
from ..pipeline.rows import Rows
from ..pipeline.scored_table import ScoredTable
from ..search.auto import Auto
from ..search.auto.scoring import AutoScorer
from ..search.auto.state import AutoState
from .attribution import Cause, GroupAttributor, RowDiagnosis, select_top_cells
from .series_cells import CellOverlay, build_overlay


@dataclass
class Diagnoser:
    """Belongs to a fitted result, and serves the results of its new rows too."""

    fitted: ScoredTable
    _attributors: dict[int, GroupAttributor] = field(default_factory=dict)

    def diagnose(self, result: ScoredTable, rows: Rows, with_cells: bool = True) -> RowDiagnosis:
        """Diagnose rows of `result`, whose group IDs are those of its own table.

        Without `with_cells`, cell scores and predictions leave time out, which saves reading the rows' neighbours.
        """
        best_subspaces = np.asarray(result.row_best[rows.positions])
        stored = result.stored_diagnosis
        if stored is not None and np.isin(rows.positions, stored.positions).all():
            return RowDiagnosis(**stored.arrays).take(np.searchsorted(stored.positions, rows.positions))
        reference_indices = result.reference_index_of_group[rows.groups]
        parts, orders = [], []
        groups = list(iterate_group_rows(reference_indices)) or [(0, np.empty(0, int))]
        for reference_index, row_indices in groups:
            for block in split_rows(row_indices, len(result.columns)):
                known_subspaces = best_subspaces[block] if self._is_auto_run else None
                parts.append(self.get_attributor(reference_index).diagnose(rows.values[block], known_subspaces))
                orders.append(block)
        diagnosis = RowDiagnosis(*map(np.concatenate, zip(*parts, strict=True)))
        if len(groups) > 1:
            diagnosis = diagnosis.take(np.argsort(np.concatenate(orders)))
        if self._is_auto_run:
            self._refine_top_rows(result, rows, diagnosis)
        else:
            _defer_to_method(result, rows, best_subspaces, diagnosis)
        if result.episodes is not None:
            diagnosis = _apply_overlay(build_overlay(result, rows.positions, with_cells), rows.values, diagnosis)
        return diagnosis

    def get_attributor(self, reference_index: int) -> GroupAttributor:
        if reference_index not in self._attributors:
            block_scorer = self.fitted.scorer_cache.scorer
            if self._is_auto_run and block_scorer is not None:
                scorer = block_scorer.group_scorers[reference_index].scorer
            else:
                state = self._auto_state
                with Executor(client=False) as executor:
                    context = create_group_context(state, reference_index, state.model, executor)
                    scorer = DeduplicatingScorer(state.method.create_row_scorer(context), context.reference)
                    scorer.fit(executor)
            assert isinstance(scorer.scorer, AutoScorer)
            self._attributors[reference_index] = GroupAttributor(scorer.scorer, scorer)
        return self._attributors[reference_index]

    @cached_property
    def _is_auto_run(self) -> bool:
        state = self.fitted.fitted_state
        return isinstance(state.method, Auto) and state.method.has_own_scorer(state.model) and not state.is_outdated

    @cached_property
    def _auto_state(self) -> FittedState:
        """The result's state if Auto scored it. Otherwise Auto's search, on a part of the same rows."""
        state, row_count = self.fitted.fitted_state, CONFIG.wording.reference_row_count
        if self._is_auto_run:
            return state
        groups = [
            replace(group, reference=state.sample.limit(group.reference, row_count)) for group in state.reference_groups
        ]
        search_indices = state.sample.select_first(row_count)
        state = replace(state, method=Auto(), model=Bagged(), reference_groups=groups, search_indices=search_indices)
        if len(state.columns) > CONFIG.wording.max_searched_column_count:
            unsearched = AutoState([], [], len(state.columns), CONFIG.scoring.min_subsample_size)
            return replace(state, search_result=unsearched.to_search_result({}, ()))
        with Executor(client=False) as executor:
            return search_subspaces(state, executor, len(self.fitted.row_scores))

    def _refine_top_rows(self, result: ScoredTable, rows: Rows, diagnosis: RowDiagnosis) -> None:
        """Reduce the subspaces of the `Auto.refine` highest rows to the attributes that each of them needs."""
        method = self.fitted.method
        assert isinstance(method, Auto)
        is_wide = np.isin(diagnosis.causes, (Cause.EMPTY_REGION, Cause.BROKEN_RELATION)) & (
            diagnosis.is_attribute.sum(axis=1) > 2
        )
        if not is_wide.any():
            return
        for row in np.flatnonzero(is_wide & np.isin(rows.positions, result.rank_rows(method.refine))):
            auto_scorer = self.get_attributor(result.reference_index_of_group[rows.groups[row]]).auto_scorer
            subspace = auto_scorer.reduce_subspace(rows.values[row], int(result.row_best[rows.positions[row]]))
            if subspace is not None:
                diagnosis.is_attribute[row] = diagnosis.is_suspect[row]
                diagnosis.is_attribute[row, list(subspace)] = True


def mark_subspaces(result: ScoredTable, subspace_indices: np.ndarray) -> np.ndarray:
    """Mark the members of the search's subspaces, by (index, attribute). The index -1 has none."""
    distinct_indices, inverse = np.unique(subspace_indices, return_inverse=True)
    masks = np.zeros((len(distinct_indices), len(result.columns)), bool)
    for mask, index in zip(masks, distinct_indices, strict=True):
        mask[list(result.fitted_state.search_result.subspaces[index] if index >= 0 else ())] = True
    return masks[inverse]


def _apply_overlay(overlay: CellOverlay, values: np.ndarray, diagnosis: RowDiagnosis) -> RowDiagnosis:
    """A fault replaces what its rows say by themselves. So does an unusual window, unless a category is suspect."""
    rows, row_suspects = np.arange(len(values)), diagnosis.is_suspect
    is_faulty, has_fault = overlay.is_faulty & ~np.isnan(values), overlay.is_faulty.any(axis=1)
    is_in_window = overlay.kinds.any(axis=1) & ~has_fault & ~overlay.select_row_suspects(row_suspects).any(axis=1)
    is_named = np.where(has_fault[:, None], is_faulty, is_in_window[:, None] & (overlay.kinds > 0) & ~np.isnan(values))
    # Where the row by itself breaks a relation of the faulty sensors, that relation shows the fault best.
    breaks_relation = np.isin(diagnosis.causes, (Cause.BROKEN_RULE, Cause.BROKEN_RELATION, Cause.EMPTY_REGION))
    is_named[has_fault & breaks_relation & (diagnosis.is_attribute >= is_faulty).all(axis=1)] = False
    faulty_columns = np.where(is_faulty.any(axis=1), np.where(is_faulty, overlay.z_scores, -1).argmax(axis=1), -1)
    intervals = np.where((has_fault | is_in_window)[:, None], np.nan, diagnosis.intervals)
    if overlay.cells is not None:
        predicted, half_widths = (part[rows, faulty_columns, None] for part in overlay.cells[1:])
        intervals = np.where((faulty_columns >= 0)[:, None], predicted + half_widths * [-1, 1], intervals)
    causes = np.select([has_fault, is_in_window], [Cause.SENSOR_FAULT, Cause.UNUSUAL_WINDOW], diagnosis.causes)
    return RowDiagnosis(
        causes=causes.astype(np.int8),
        is_attribute=np.where(is_named.any(axis=1, keepdims=True), is_named, diagnosis.is_attribute),
        suspects=np.where(has_fault | is_in_window, faulty_columns, diagnosis.suspects),
        intervals=intervals,
        **{
            field: overlay.merge(field, getattr(diagnosis, field), row_suspects, values)
            for field in ("cell_scores", "is_suspect", "predicted_values")
        },
    )


def _defer_to_method(result: ScoredTable, rows: Rows, best_subspaces: np.ndarray, diagnosis: RowDiagnosis) -> None:
    """Name the method's own subspace wherever Auto's evidence says nothing about it. `diagnosis` is modified."""
    is_member = mark_subspaces(result, best_subspaces) & ~np.isnan(rows.values)
    if result.names_stored_subspaces:
        is_replaced = (is_member != diagnosis.is_attribute).any(axis=1)
    else:
        is_flagged = np.asarray(result.row_scores[rows.positions]) > result.threshold
        has_evidence = (diagnosis.suspects >= 0) | (diagnosis.causes == Cause.EMPTY_REGION)
        is_elsewhere = is_flagged & ~(is_member & diagnosis.is_attribute).any(axis=1)
        is_replaced = is_member.any(axis=1) & (~has_evidence | is_elsewhere)
        is_large = is_member.sum(axis=1) > CONFIG.wording.max_rare_count
        is_inside = ~(diagnosis.is_attribute & ~is_member).any(axis=1)
        is_replaced &= ~(is_large & is_inside & (diagnosis.causes == Cause.RARE_ROW))
        # No cell stands out here, and a mere pair of them is often shared by many rows.
        member_scores = np.where(is_member[is_large], diagnosis.cell_scores[is_large], np.nan)
        is_member[is_large] = select_top_cells(member_scores, CONFIG.wording.max_rare_count)
    diagnosis.is_attribute[is_replaced] = is_member[is_replaced]
    has_suspect = (diagnosis.suspects >= 0) & is_member[np.arange(len(is_member)), diagnosis.suspects]
    causes = np.select(
        [has_suspect, is_member.sum(axis=1) > 1], [Cause.BROKEN_RELATION, Cause.EMPTY_REGION], Cause.RARE_VALUE
    )
    diagnosis.causes[is_replaced] = causes[is_replaced]
    diagnosis.suspects[is_replaced & ~has_suspect] = -1
