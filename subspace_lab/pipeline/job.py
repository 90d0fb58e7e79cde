"""One run, from its validated request to the scores of all rows."""

import math
import os
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from dask.tokenize import tokenize

from .._version import __version__
from ..data.table import Table
from ..data.time_axis import compute_row_times
from ..errors import InputError
from ..execution.checkpoint import validate_checkpoint_directory
from ..execution.executor import Executor
from ..io.loading import LOAD_OPTION_NAMES, TYPE_OPTION_NAMES, load_table
from ..models.base import Model, NeighbourModel
from ..parameters import ParameterSpec, validate_scale
from ..search.base import Method
from .fitted_state import FittedState
from .fitting import fit_scorers, search_subspaces
from .output import prepare_sink
from .profile import TableProfile, profile_table
from .reference_groups import MIN_GROUP_SIZE, build_reference_groups
from .scored_table import ScoredTable, ScorerCache, SeriesCache, build_export_dataset, format_truncation_notes
from .scoring import BlockScorer
from .series import analyse_series, precompile_series_kernels
from .sink import Sink
from .streaming import score_fitted_table
from .thresholds import compute_exact_quantile, compute_method_threshold, resolve_false_alarm_rate, select_valid_scores

_MIN_SAMPLED_WIDTH = 10  # narrower tables get no larger sample
_MIN_BUDGETED_ROW_COUNT = 1024  # however wide the table, the search gets this many rows
_SEED_SPEC = ParameterSpec("", int, low=0, high=2**32 - 1)
_OPTIONAL_NUMBER_SPECS = {
    "share": ParameterSpec("", float, low=0, high=1, exclusive=True),
    "false_alarm_rate": ParameterSpec("", float, low=0, high=0.5, exclusive=True),
    "search_rows": ParameterSpec("", int, low=2),
    "reference_rows": ParameterSpec("", int, low=MIN_GROUP_SIZE),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `detect` that configure a job. They are documented there."""

    columns: Any = None
    sample_dims: Any = None
    label: Any = None
    truth: Any = None
    by: Any = None
    time: Any = "auto"
    categories: Any = "auto"
    circular: Any = "auto"
    missing: Any = None
    reading: dict[str, Any] | None = None
    scale: str | None = "default"
    seed: int = 0
    share: float | None = None
    false_alarm_rate: float | None = None
    search_rows: int | None = None
    reference_rows: int | None = None
    checkpoint: str | os.PathLike | None = None
    out: str | os.PathLike | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", _SEED_SPEC.validate("seed", self.seed))
        for name, spec in _OPTIONAL_NUMBER_SPECS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, spec.validate(name, value))
        if self.share is not None and self.false_alarm_rate is not None:
            raise InputError("share and false_alarm_rate both set the threshold; pass only one of them.")
        if self.scale != "default":
            validate_scale(self.scale)


@dataclass(frozen=True)
class Job(Options):
    """The data, method, model and options of one run."""

    data: Any = field(repr=False)
    method: Method
    model: Model

    def run(self, executor: Executor) -> ScoredTable:
        table = self._load_table()
        pending_sink = prepare_sink(table, self.out, self._load_options)
        with precompile_series_kernels(table.layout, self.method):
            profile = self._profile_table(table, executor)
            state, reference_notes = self._select_reference(profile)
            state = search_subspaces(state, executor, len(table.values))
            with pending_sink as sink:
                scored = self._score_rows(state, profile.table, executor, sink)
                sink.write_summary(lambda: build_export_dataset(scored))
        return _add_notes(scored, reference_notes)

    @property
    def _scale(self) -> str | None:
        return self.method.scale if self.scale == "default" else self.scale

    def _get_search_row_count(self, table: Table) -> int:
        budgeted_row_count = max(self.method.search_cell_count // len(table.columns), _MIN_BUDGETED_ROW_COUNT)
        return self.search_rows or min(self.method.search_rows, budgeted_row_count)

    @property
    def _reference_rows(self) -> int:
        neighbour_count = self.model.k if isinstance(self.model, NeighbourModel) else 0
        return self.reference_rows or max(self.method.reference_rows, 2 * neighbour_count)

    @property
    def _load_options(self) -> dict[str, Any]:
        """The keywords of `load_table` that also apply to new data."""
        return {name: getattr(self, name) for name in LOAD_OPTION_NAMES if name not in ("columns", "truth")}

    @property
    def _type_options(self) -> dict[str, Any]:
        """The keywords that find categories and angles, for a method that handles them."""
        options = {name: getattr(self, name) for name in TYPE_OPTION_NAMES}
        if self.method.handles_column_types(self.model):
            return options
        for name, value in options.items():
            if value is not False and not (isinstance(value, str) and value == "auto"):
                raise InputError(
                    f"{name}= needs Auto with its own model; {type(self.method).__name__} with "
                    f"{type(self.model).__name__} takes only plain numbers."
                )
        return {}

    def _load_table(self) -> Table:
        """Open the data, and refuse a table that the method or model cannot finish."""
        table = load_table(
            self.data, columns=self.columns, truth=self.truth, **self._load_options, **self._type_options
        )
        row_count, column_count = table.values.shape
        if self.model.row_limit is not None and row_count > self.model.row_limit:
            raise InputError(
                f"{type(self.model).__name__} takes at most {self.model.row_limit:,} rows, and the data has "
                f"{row_count:,}. Use the model LOF or DB, or select fewer rows."
            )
        self.method.validate_table_size(row_count, column_count, self.model)
        return table

    def _profile_table(self, table: Table, executor: Executor) -> TableProfile:
        """Make the first pass. Its digest of the data identifies the checkpoint, from which later steps resume."""
        if self.checkpoint is not None:
            validate_checkpoint_directory(self.checkpoint, self._fingerprint())
        narrow_row_count = self.method.sample_cell_count // max(len(table.columns), _MIN_SAMPLED_WIDTH)
        profile = profile_table(
            table,
            executor,
            rows=max(self._get_search_row_count(table), self._reference_rows, narrow_row_count),
            missing=self.missing,
            seed=self.seed,
            digest=self.checkpoint is not None,
        )
        if self.checkpoint is not None:
            times = tokenize(compute_row_times(table.layout), table.layout.time_name and self.false_alarm_rate)
            executor.resume_from(
                self.checkpoint, self._fingerprint() | {"data or chunks": profile.digest, "time": times}
            )
        return profile

    def _select_reference(self, profile: TableProfile) -> tuple[FittedState, tuple[str, ...]]:
        """Choose the search and reference rows, and adjust the model to their number. Return notes too."""
        assignment = build_reference_groups(profile, self._scale, self._reference_rows)
        state = FittedState(
            method=self.method,
            model=self.model,
            seed=self.seed,
            scoring_version=self.method.scoring_version,
            columns=profile.table.columns,
            sentinels=profile.sentinels,
            constants=profile.constants,
            sample=profile.sample,
            search_indices=profile.sample.select_first(self._get_search_row_count(profile.table)),
            group_names=profile.table.group_names,
            categories=_select_items(profile.table.categories, profile.table.columns),
            periods=_select_items(profile.table.periods, profile.table.columns),
            reference_groups=assignment.reference_groups,
            reference_index_of_group=assignment.reference_index_of_group,
        )
        reference_size = len(state.pooled_group.reference)
        adjusted_model = self.model.adjust_to_row_count(reference_size)
        if adjusted_model == self.model:
            return state, assignment.notes
        note = f"{self.model} runs as {adjusted_model}, since there are {reference_size} rows."
        return replace(state, model=adjusted_model), (*assignment.notes, note)

    def _score_rows(self, state: FittedState, table: Table, executor: Executor, sink: Sink) -> ScoredTable:
        """Fit the scorers, make the second pass, and choose the threshold."""
        fit = fit_scorers(state, executor)
        series_threshold = -math.log(resolve_false_alarm_rate(state, len(table.values), self.false_alarm_rate))
        series, series_notes = analyse_series(state, table, executor, series_threshold)
        top_rows, sample_scores = score_fitted_table(state, fit, table, executor, sink, series)
        row_scores, best_subspaces = sink.get_arrays()
        return ScoredTable(
            fitted_state=state,
            layout=table.layout,
            row_scores=row_scores,
            row_best=best_subspaces,
            top_rows=top_rows,
            threshold=self._choose_threshold(state, fit.scorer, sink, sample_scores, len(row_scores)),
            has_custom_threshold=self.share is not None or self.false_alarm_rate is not None,
            units=_select_items(table.units, table.columns),
            ignored=table.ignored,
            notes=(*table.notes, *series_notes),
            load_options=self._load_options,
            row_truth=table.truth,
            files=table.files,
            table=table,
            source=self.data,
            store=sink.store,
            scorer_cache=ScorerCache(fit.scorer),
            episodes=None if series is None else series.episodes,
            series_cache=SeriesCache(None if series is None else series.plan),
        )

    def _choose_threshold(
        self, state: FittedState, scorer: BlockScorer, sink: Sink, sample_scores: np.ndarray, row_count: int
    ) -> float:
        sample_scores = select_valid_scores(sample_scores)
        if self.share is None:
            return compute_method_threshold(state, scorer, sample_scores, row_count, self.false_alarm_rate)
        return compute_exact_quantile(sink, 1 - self.share, sample_scores)

    def _fingerprint(self) -> dict[str, str]:
        """Hash everything but the data that a task's result depends on. A long repr would be abridged."""
        settings = {
            "method": (self.method, self.method.scoring_version),
            "model": self.model,
            "missing": self.missing,
            "categories or circular": self._type_options,
            "scale": self._scale,
            "seed": self.seed,
            "search_rows": self.search_rows or self.method.search_rows,
            "reference_rows": self._reference_rows,
        }
        return {"version": __version__} | {name: tokenize(value) for name, value in settings.items()}


def _select_items[T](mapping: dict[Hashable, T], names: tuple[Hashable, ...]) -> dict[Hashable, T]:
    return {name: mapping[name] for name in names if name in mapping}


def _add_notes(scored: ScoredTable, reference_notes: tuple[str, ...]) -> ScoredTable:
    notes = [
        *scored.notes,
        *reference_notes,
        *scored.fitted_state.search_result.notes,
        *format_truncation_notes(scored),
    ]
    row_count = len(scored.row_scores)
    if row_count < MIN_GROUP_SIZE and not scored.flags.any():
        notes.append(f"{row_count} rows are too few for a reliable threshold; judge them by their ranking.")
    return replace(scored, notes=tuple(notes))
