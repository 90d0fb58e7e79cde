"""Searching for subspaces, and fitting a scorer to each reference group."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.scaling import compute_quantiles
from ..execution.executor import Executor
from ..execution.local_threads import take_matrix_rows
from ..models.base import Model
from ..models.duplicates import DeduplicatingScorer
from ..models.ensemble import RowScores
from ..models.leave_one_out import adapt_to_sampled_reference
from ..search.base import GroupContext, SearchContext
from .fitted_state import FittedState
from .reference_groups import iterate_group_rows
from .rows import find_nonempty_rows
from .scoring import BlockScorer, GroupScorer
lazy from ..cells.fitting import fit_cell_model
lazy from ..cells.model import CellModel

_NORMAL_INTERDECILE_RANGE = 2.563


class ScorerFit(NamedTuple):
    """A fitted scorer, and the reference rows' own scores, for which no row was its own neighbour."""

    scorer: BlockScorer
    sample_indices: np.ndarray  # ascending
    reference_scores: RowScores


def create_search_context(state: FittedState, executor: Executor, table_row_count: int = 0) -> SearchContext:
    """Scale each row of the search sample by its reference group's scaling."""
    values = state.sample.values
    if len(state.search_indices) < len(values):
        values = values[state.search_indices]
    if len(state.reference_groups) == 1:
        points = state.pooled_group.scaling(values)
    else:
        points = np.empty(values.shape)
        reference_indices = state.reference_index_of_group[state.sample.groups[state.search_indices]]
        for reference_index, row_indices in iterate_group_rows(reference_indices):
            points[row_indices] = state.reference_groups[reference_index].scaling(values[row_indices])
    get_pooled_model = partial(get_cell_model, state, state.pooled_index)
    return SearchContext(
        points, state.columns, state.model, state.seed, executor, values, table_row_count, get_pooled_model
    )


def create_group_context(state: FittedState, reference_index: int, model: Model, executor: Executor) -> GroupContext:
    group = state.reference_groups[reference_index]
    get_own_model = partial(get_cell_model, state, reference_index, executor)
    reference = take_matrix_rows(state.sample.values, group.reference)
    return GroupContext(reference, group.scaling, state.search_result, model, state.seed, get_own_model)


def get_cell_model(state: FittedState, reference_index: int, executor: Executor) -> CellModel:
    """Return one reference group's cell model. On first use, fit it to all of the group's sampled rows."""
    if reference_index not in state.cell_model_cache:
        sample = state.sample
        is_member = find_nonempty_rows(sample.values)
        if reference_index != state.pooled_index:
            is_member &= state.reference_index_of_group[sample.groups] == reference_index
        values = sample.values if is_member.all() else sample.values[is_member]
        state.cell_model_cache[reference_index] = fit_cell_model(values, state.column_types, state.seed, executor)
    return state.cell_model_cache[reference_index]


def search_subspaces(state: FittedState, executor: Executor, table_row_count: int) -> FittedState:
    """Return the state with the result of the installed method's search."""
    search_result = state.method.search(create_search_context(state, executor, table_row_count))
    return replace(state, search_result=search_result, scoring_version=state.method.scoring_version)


def fit_scorers(state: FittedState, executor: Executor) -> ScorerFit:
    """Fit one scorer to each reference group."""
    sample = state.sample
    model = adapt_to_sampled_reference(state.model) if _is_reference_sampled(state) else state.model
    # Peak scores are z-scores already, but mean scores depend on a group's size and density.
    needs_standardizing = bool(state.group_names) and state.method.combine == "mean"
    group_scorers, member_indices, member_scores, member_best = [], [], [], []
    for reference_index, reference_group in enumerate(state.reference_groups):
        context = create_group_context(state, reference_index, model, executor)
        scorer = DeduplicatingScorer(state.method.create_row_scorer(context), context.reference)
        raw_scores, best_subspaces = scorer.fit(executor)
        centre, spread = _estimate_centre_and_spread(raw_scores) if needs_standardizing else (0, 1)
        group_scorers.append(GroupScorer(scorer, centre, spread))
        # The pooled group also holds rows that are scored by their own group.
        member_mask = state.reference_index_of_group[sample.groups[reference_group.reference]] == reference_index
        member_indices.append(reference_group.reference[member_mask])
        member_scores.append(((raw_scores - centre) / spread)[member_mask])
        member_best.append(best_subspaces[member_mask])
    sample_indices = np.concatenate(member_indices)
    sort_order = np.argsort(sample_indices)
    reference_scores = RowScores(np.concatenate(member_scores)[sort_order], np.concatenate(member_best)[sort_order])
    return ScorerFit(BlockScorer(state.sentinels, group_scorers), sample_indices[sort_order], reference_scores)


def _is_reference_sampled(state: FittedState) -> bool:
    """Whether some rows of the fitted table are outside their reference group."""
    sample = state.sample
    usable_indices = sample.select_first(len(sample.values))
    member_counts = np.bincount(
        state.reference_index_of_group[sample.groups[usable_indices]], minlength=len(state.reference_groups)
    )
    sample_skips_rows = sample.positions[-1] >= len(sample.positions)
    return bool(sample_skips_rows or (member_counts > [len(group.reference) for group in state.reference_groups]).any())


def _estimate_centre_and_spread(scores: np.ndarray) -> tuple[float, float]:
    """Estimate the mean and standard deviation of normal scores from quantiles, which outliers do not move."""
    lower_decile, median, upper_decile = compute_quantiles(scores[:, None], [0.1, 0.5, 0.9])[:, 0]
    spread = (upper_decile - lower_decile) / _NORMAL_INTERDECILE_RANGE
    return median, spread or np.max(np.abs(scores - median), where=np.isfinite(scores), initial=0) or 1
