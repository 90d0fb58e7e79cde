"""Streaming a table's blocks through a fitted scorer into a sink."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.missing_values import format_infinity_notes, format_sentinel_notes, mask_missing_values
from ..data.table import Table
from ..errors import InputError
from ..execution.executor import Executor, split_into_batches
from ..models.ensemble import RowScores
from .blocks import Block, split_into_blocks
from .fitted_state import FittedState
from .fitting import ScorerFit
from .rows import Rows, take_rows
from .scoring import BlockScorer, ScoreMap
from .series import SeriesEvidence
from .sink import Sink
from .top_rows import Candidates, TopRowTracker, select_candidates

_TASK_SECONDS = 4.0  # long enough for a thousand cores to leave the scheduler idle, and for a chunk to be read once
_CANCEL_CHECK_SECONDS = 0.25


class TableSummary(NamedTuple):
    """What the client keeps of the fitted table's scores."""

    top_rows: Rows  # empty if the sample holds all rows
    sample_scores: np.ndarray


class _BlockRequest(NamedTuple):
    reference_offsets: np.ndarray
    reference_scores: RowScores
    series: SeriesEvidence | None  # of the block's rows only
    sample_offsets: np.ndarray
    candidate_count: int
    needs_values: bool


class _BlockSummary(NamedTuple):
    sample_scores: np.ndarray
    candidates: Candidates
    candidate_values: np.ndarray  # empty unless they were requested
    candidate_groups: np.ndarray


def score_fitted_table(
    state: FittedState,
    fit: ScorerFit,
    table: Table,
    executor: Executor,
    sink: Sink,
    series: SeriesEvidence | None = None,
) -> TableSummary:
    """Score the table that `state` was fitted to."""
    row_count, sample_positions = len(table.values), state.sample.positions
    reference_positions = sample_positions[fit.sample_indices]
    if series is not None:
        series = series.learn_habits(state, reference_positions, fit.reference_scores)
    if len(reference_positions) == row_count:
        row_scores = _add_series(series, fit.reference_scores)
        sink.write_block(slice(0, row_count), row_scores)
        return TableSummary(state.sample.take(np.arange(0)), row_scores.scores)
    tracker, sample_scores = TopRowTracker(table), np.empty(len(sample_positions))

    def build_arguments(block: Block) -> tuple:
        span = block.find_span(reference_positions)
        request = _BlockRequest(
            block.select_offsets(reference_positions),
            RowScores(fit.reference_scores.scores[span], fit.reference_scores.best[span]),
            None if series is None else _select_series_rows(series, block.rows),
            block.select_offsets(sample_positions),
            tracker.compute_quota(block),
            tracker.needs_values,
        )
        return (request,)

    unscored_count = row_count - len(reference_positions)
    for block, summary in _stream_blocks(
        state, fit.scorer, _score_and_summarize, build_arguments, table, executor, sink, unscored_count
    ):
        sample_scores[block.find_span(sample_positions)] = summary.sample_scores
        positions = block.rows.start + summary.candidates.offsets[: len(summary.candidate_values)]
        candidate_rows = Rows(positions, summary.candidate_values, summary.candidate_groups)
        tracker.add_block(block, summary.candidates, candidate_rows)
    if len(sample_positions) == row_count:
        return TableSummary(state.sample.take(np.arange(0)), sample_scores)
    return TableSummary(tracker.collect_rows(executor, sink, state.sentinels), sample_scores)


def _score_and_summarize(
    scorer: BlockScorer,
    values: np.ndarray,
    group_ids: np.ndarray | None,
    reference_index_of_group: np.ndarray,
    batch_size: int,
    request: _BlockRequest,
) -> tuple[RowScores, _BlockSummary]:
    values = mask_missing_values(values, scorer.sentinels)
    own_scores = scorer.score_fitted_block(
        values, group_ids, reference_index_of_group, batch_size, request.reference_offsets, request.reference_scores
    )
    row_scores = _add_series(request.series, own_scores)
    candidates = select_candidates(row_scores.scores, request.candidate_count)
    rows = take_rows(values, group_ids, candidates.offsets if request.needs_values else candidates.offsets[:0])
    return row_scores, _BlockSummary(row_scores.scores[request.sample_offsets], candidates, rows.values, rows.groups)


def score_new_table(
    state: FittedState,
    scorer: BlockScorer,
    table: Table,
    executor: Executor | None,
    sink: Sink,
    changed_constant_score: float,
    score_map: ScoreMap | None,
) -> list[str]:
    """Score another table. Return notes on the values that counted as missing, and on changed constants.

    The table's attributes may be followed by some of `state.constants`. A row that differs in one of those scores
    at least `changed_constant_score`. Without an `executor`, the calling thread scores all rows as one block.
    """
    present_mask = np.array([name in table.columns for name in state.constants.columns], bool)
    constants = state.constants.select_columns(present_mask)
    arguments = (constants, changed_constant_score, score_map)
    row_count = len(table.values)
    if executor is None:
        group_ids = None if table.groups is None else np.asarray(table.groups)
        block = np.asarray(table.values), group_ids, state.map_group_names(table.group_names), row_count
        row_scores, counts = scorer.score_new_block(*block, *arguments)
        sink.write_block(slice(0, row_count), row_scores)
        block_counts = [counts]
    elif not row_count:
        raise InputError("The data has no rows.")
    else:
        block_summaries = _stream_blocks(
            state, scorer, BlockScorer.score_new_block, lambda _: arguments, table, executor, sink, row_count
        )
        block_counts = [counts for _, counts in block_summaries]
    sentinel_counts, infinity_counts, change_counts = (
        np.sum(counts, axis=0) for counts in zip(*block_counts, strict=True)
    )
    return [
        *format_sentinel_notes(state.sentinels, sentinel_counts, state.columns),
        *format_infinity_notes(infinity_counts, state.columns),
        *constants.format_notes(change_counts),
    ]


def _select_series_rows(series: SeriesEvidence, rows: slice) -> SeriesEvidence:
    """Keep only what `SeriesEvidence.combine` needs for `rows`, since the rest grows with the table."""
    return replace(series, plan=None, episodes=None, novelty=series.novelty[rows], z_scores=series.z_scores[rows])  # type: ignore[arg-type]


def _add_series(series: SeriesEvidence | None, row_scores: RowScores) -> RowScores:
    return row_scores if series is None else series.combine(row_scores)


def _stream_blocks[T](
    state: FittedState,
    scorer: BlockScorer,
    task: Callable[..., tuple[RowScores, T]],
    build_arguments: Callable[[Block], tuple],
    table: Table,
    executor: Executor,
    sink: Sink,
    unscored_count: int,
) -> Iterator[tuple[Block, T]]:
    """Run `task` on each block. Its scores go to `sink`, and each block is yielded with its summary."""
    block_size, batch_size = _choose_task_sizes(state, len(table.values), unscored_count)
    blocks = split_into_blocks(table, block_size)
    shared_scorer, reference_index_of_group = executor.broadcast(copy, scorer), state.map_group_names(table.group_names)
    tasks = [
        (shared_scorer, block.values, block.groups, reference_index_of_group, batch_size, *build_arguments(block))
        for block in blocks
    ]
    return sink.score_blocks(executor, task, tasks, blocks)


def _choose_task_sizes(state: FittedState, row_count: int, unscored_count: int) -> tuple[int, int]:
    """Return the row count of one task, and of one scorer call within a task."""
    reference_size = len(state.pooled_group.reference)
    row_seconds = state.method.estimate_row_cost(reference_size, state.search_result, state.model)
    min_task_count = min(len(split_into_batches(unscored_count, row_seconds)), 8)
    task_count = max(min_task_count, int(unscored_count * row_seconds / _TASK_SECONDS))
    # A task may have to fit the reference again, which costs as much as scoring that many rows.
    task_count = min(task_count, 2 * max(1, unscored_count // (4 * reference_size)))
    subspace_count = len(state.search_result.subspaces)  # scorers check for cancellation once per subspace
    min_batch_size = reference_size if subspace_count > 1 else 1
    batch_size = max(min_batch_size, int(_CANCEL_CHECK_SECONDS * subspace_count / row_seconds))
    return math.ceil(row_count / task_count), batch_size
