"""Fitting the model that judges new rows in time, from a result's own rows."""

import math
from dataclasses import replace

import numpy as np

from ..execution.executor import Executor
from ..formatting import format_name_list
from ..kernels.monitoring.charts import RESTARTS
from ..monitoring.config import MONITORING_CONFIG
from ..monitoring.fitting import Reference, fit_baseline, has_serial_dependence
from ..monitoring.model import StreamModel
from ..monitoring.stream import split_series
from ..monitoring.timeline import RowTimes, Timeline
from ..monitoring.totals import RunningTotals, is_running_total
from ..pipeline.fitted_state import FittedState
from ..pipeline.fitting import fit_scorers
from ..pipeline.rows import Sample, find_nonempty_rows
from ..pipeline.scored_table import ScoredTable
from ..pipeline.thresholds import resolve_false_alarm_rate
from ..search.auto import Auto
from .ranked_table import RankedTable


def get_stream_model(fitted: ScoredTable) -> StreamModel:
    """Fit the model on first use."""
    cache = fitted.scorer_cache
    if cache.stream_model is None:
        cache.stream_model = _fit_stream_model(RankedTable.from_scored_table(fitted))
    return cache.stream_model


def may_have_charts(fitted: ScoredTable) -> bool:
    """Only Auto's own scores are surprisals, to which evidence from time can be added."""
    state = fitted.fitted_state
    is_auto = isinstance(state.method, Auto) and state.method.has_own_scorer(state.model) and not state.is_outdated
    return is_auto and fitted.load_options.get("time") is not False


def _fit_stream_model(fitted: RankedTable) -> StreamModel:
    model = StreamModel(Timeline.fit(fitted.layout), len(fitted.columns))
    if not may_have_charts(fitted):
        return model
    false_alarm_rate = resolve_false_alarm_rate(fitted.fitted_state, len(fitted.row_scores), None)
    model = replace(model, base_score=-math.log(false_alarm_rate))
    if model.timeline.time_name is None:
        return _add_totals(model, fitted)
    is_supported = len(fitted.columns) <= MONITORING_CONFIG.max_column_count and fitted.column_types.is_numeric.any()
    has_rows = fitted.holds_all_rows or fitted.table is not None
    return _add_baselines(model, fitted, false_alarm_rate) if is_supported and has_rows else model


def _add_totals(model: StreamModel, fitted: RankedTable) -> StreamModel:
    sample, row_count = fitted.fitted_state.sample, len(fitted.row_scores)
    first_values = sample.values[: MONITORING_CONFIG.min_step_count]
    candidates = np.flatnonzero(fitted.column_types.is_numeric & ~(first_values[1:] < first_values[:-1]).any(axis=0))
    columns = np.array([index for index in candidates if is_running_total(sample.values[:, index], sample.positions)])
    if not len(columns) or not (fitted.holds_all_rows or fitted.table is not None):
        return model
    last_positions = np.arange(max(row_count - MONITORING_CONFIG.min_reference_step_count, 0), row_count)
    last_values = fitted.read_rows(last_positions).values[:, columns].astype(np.float64)
    maxima = np.fmax.reduce(np.vstack([last_values, sample.values[:, columns]]))
    names = format_name_list(fitted.get_column_names(columns))
    note = f"Running totals are judged by their increments: {names}. time=False in the fit turns that off."
    return replace(model, totals=RunningTotals.fit(columns, maxima, np.diff(last_values, axis=0)), notes=(note,))


def _add_baselines(model: StreamModel, fitted: RankedTable, false_alarm_rate: float) -> StreamModel:
    config, row_times = MONITORING_CONFIG, model.timeline.read_times(fitted.layout)
    order = np.lexsort([row_times.times, row_times.series_ids])
    order = order[~np.isnan(row_times.times[order])]
    if len(row_times.series_keys) > config.max_series_count or not len(order):
        return model
    series_positions = [order[rows] for rows in split_series(row_times.series_ids[order])]
    if np.median(list(map(len, series_positions))) < config.min_step_count:
        return model
    step_budget = config.reference_cell_count // len(fitted.columns)
    pooled_positions, pooled = _read_reference(fitted, model.timeline, row_times, order, step_budget)
    is_dependent = has_serial_dependence(pooled)
    if not (is_dependent or model.timeline.is_even):
        return model

    references: dict[tuple | None, Reference] = {}
    if 1 < len(series_positions) <= config.max_own_baseline_count:
        for positions in series_positions:
            if len(positions) >= config.min_step_count:
                budget = step_budget // len(series_positions)
                _, reference = _read_reference(fitted, model.timeline, row_times, positions, budget)
                references[row_times.series_keys[reference.series_ids[0]]] = reference
    references[None] = pooled
    with Executor(client=False) as executor:
        tasks = [(reference, false_alarm_rate) for reference in references.values()]
        baselines = executor.stream("fitting control charts", fit_baseline, tasks)
        model = replace(model, baselines=dict(zip(references, baselines, strict=True)))
    notes = [f"New rows are also judged by the rows before them in {model.timeline.time_name!r}."]
    if wandering_names := fitted.get_column_names(np.flatnonzero(model.mask_bounds < np.inf)):
        notes.append(
            "These trend or wander in the fitted period, so they are judged by their changes and their partners: "
            f"{format_name_list(wandering_names, 20)}."
        )
    # Independent rows are as good as held out already, since no row is its own neighbour.
    slope = _calibrate_row_scores(model, fitted, pooled_positions, pooled) if is_dependent else 1.0
    return replace(model, row_score_slope=slope, notes=tuple(notes))


def _read_reference(
    fitted: RankedTable, timeline: Timeline, row_times: RowTimes, positions: np.ndarray, step_budget: int
) -> tuple[np.ndarray, Reference]:
    """Read the rows at `positions`, which are in order of series and time, or evenly spaced stretches of them."""
    config, indices = MONITORING_CONFIG, np.arange(len(positions))
    step_budget = max(step_budget, config.min_reference_step_count)
    if len(positions) > step_budget:
        length = step_budget // config.segment_count
        starts = np.linspace(0, len(positions) - length, config.segment_count).astype(int)
        indices = (starts[:, None] + np.arange(length)).ravel()
    positions = positions[indices]
    rows, times, series_ids = fitted.read_rows(positions), row_times.times[positions], row_times.series_ids[positions]
    breaks = timeline.classify_intervals(np.diff(times, prepend=-np.inf))
    breaks[1:][(np.diff(indices) != 1) | (np.diff(series_ids) != 0)] = RESTARTS
    values = np.where(fitted.column_types.is_numeric, rows.values, np.nan).astype(rows.values.dtype)
    return positions, Reference(values, breaks, times, series_ids, rows.groups)


def _calibrate_row_scores(
    model: StreamModel, fitted: RankedTable, positions: np.ndarray, reference: Reference
) -> float:
    """Score each half of the period against the other, and return the factor that keeps them below the threshold."""
    config, values = MONITORING_CONFIG, fitted.read_rows(positions).values
    masked_values = np.where(model.mask_bounds < np.inf, np.nan, values)
    halves = [
        np.flatnonzero((reference.assign_blocks(2) == half) & find_nonempty_rows(masked_values)) for half in (0, 1)
    ]
    if min(map(len, halves)) < config.min_step_count // 2:
        return 1.0
    halves = [rows[:: math.ceil(len(rows) / config.held_out_row_count)] for rows in halves]
    with Executor(client=False) as executor:
        scorers = [fit_scorers(_replace_sample(fitted.fitted_state, values[rows]), executor).scorer for rows in halves]
    scores = np.concatenate(
        [
            scorer.group_scorers[0].score_rows(masked_values[rows]).scores
            for scorer, rows in zip(scorers, halves[::-1], strict=True)
        ]
    )
    # A surprisal that a fraction of the rows exceed should be minus the logarithm of that fraction.
    excess = np.nanquantile(scores, 1 - config.held_out_fraction) + math.log(config.held_out_fraction)
    return float(model.base_score / (model.base_score + np.clip(excess, 0, model.base_score)) / config.margin)


def _replace_sample(state: FittedState, values: np.ndarray) -> FittedState:
    indices = np.arange(len(values))
    return replace(
        state,
        sample=Sample(indices, values, np.zeros_like(indices), indices),
        search_indices=indices,
        group_names=(),
        reference_groups=[replace(state.pooled_group, reference=indices)],
        reference_index_of_group=np.zeros(1, np.int64),
        cell_model_cache={},
    )
