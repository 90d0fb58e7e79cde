"""The output of a run: each row's score, with what was fitted."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from .._version import __version__
from ..data.column_types import ColumnTypes
from ..data.layout import Layout
from ..data.table import Array, Table
from ..io.writers.result_detection import HAS_TRUTH
from ..models.base import Model
from ..monitoring.alarms import StreamEvidence
from ..monitoring.model import StreamModel
from ..search.base import Method
from ..temporal.episodes import Episodes
from ..temporal.pages import TimePlan
from .fitted_state import FittedState
from .output import select_label_coordinates
from .refitting import Refit
from .rows import Rows, find_top_indices
from .scoring import BlockScorer
from .series import build_time_plan


@dataclass
class ScorerCache:
    """What is derived from a `FittedState` on first use. Results that differ only in their threshold share it."""

    scorer: BlockScorer | None = None
    refit: Refit | None = None
    stream_model: StreamModel | None = None
    diagnoser: Any = None  # of the layer above
    top_patterns: Any = None  # of the layer above


@dataclass
class SeriesCache:
    """What is derived from a time series on first use."""

    plan: TimePlan | None = None
    pages: dict[int, Any] = field(default_factory=dict)  # the cells of the pages that were predicted last, by index


@dataclass(frozen=True)
class StoredDiagnosis:
    """The diagnosis that a saved result holds for its sampled and top rows."""

    positions: np.ndarray  # ascending
    arrays: dict[str, np.ndarray]  # by the fields of `RowDiagnosis`


@dataclass(frozen=True, repr=False, eq=False)
class ScoredTable:
    """The data of a result. It is all that saving needs."""

    fitted_state: FittedState
    layout: Layout
    row_scores: Array  # flat, one per row
    row_best: Array  # each row's index into `fitted_state.search_result.subspaces`, or -1
    top_rows: Rows
    threshold: float  # rows that score above it are flagged
    has_custom_threshold: bool  # set by `share=` or `with_threshold`, and not by the method
    units: dict[Hashable, str]
    ignored: dict[Hashable, str]  # every excluded column, with the reason
    notes: tuple[str, ...]  # what was adjusted or noticed, as sentences
    load_options: dict[str, Any]  # the keywords of `load_table` that also apply to new data
    row_truth: Array | None = None
    files: tuple[Path, ...] = ()
    table: Table | None = None  # for rows outside the sample and `top_rows`
    store: Path | None = None  # where lazy scores are read from
    source: Any = None  # the input as it was given, for `clean_data`
    fitted_table: ScoredTable | None = None  # for new rows, the table that they were scored against
    stored_diagnosis: StoredDiagnosis | None = None
    stored_rules: list[tuple] | None = None
    names_stored_subspaces: bool = False  # format 1 named each row's best subspace as its attributes
    reviews: Any = None  # the user's verdicts, of the layer above
    scorer_cache: ScorerCache = field(default_factory=ScorerCache)
    episodes: Episodes | None = None  # the faults and unusual windows; None unless the scores use time
    stream_evidence: StreamEvidence | None = None  # of new rows that were judged by the rows before them
    series_cache: SeriesCache = field(default_factory=SeriesCache)

    @classmethod
    def from_scored_table(cls, source: ScoredTable) -> Self:
        """Create an instance of a subclass that shares the data of `source`."""
        return cls(**{item.name: getattr(source, item.name) for item in fields(ScoredTable)})

    @property
    def origin(self) -> ScoredTable:
        """The table that the models were fitted to."""
        return self if self.fitted_table is None else self.fitted_table

    @property
    def time_plan(self) -> TimePlan:
        """The arrangement of the rows in time, to which `episodes` refer."""
        if self.series_cache.plan is None:
            self.series_cache.plan = build_time_plan(self.fitted_state, self.layout)
        return self.series_cache.plan

    @property
    def categories(self) -> dict[Hashable, tuple[str, ...]]:
        """Each category's levels. New rows may add some."""
        return self.fitted_state.categories

    @property
    def column_types(self) -> ColumnTypes:
        return self.fitted_state.column_types

    @property
    def group_names(self) -> tuple[str, ...]:
        return self.fitted_state.group_names

    @property
    def reference_index_of_group(self) -> np.ndarray:
        return self.fitted_state.reference_index_of_group

    @property
    def holds_all_rows(self) -> bool:
        """Whether the sample is the whole table."""
        return len(self.fitted_state.sample.positions) == len(self.row_scores)

    @property
    def protected_files(self) -> tuple[Path, ...]:
        """The paths that must not be overwritten: the input, and the store from which scores are read."""
        return self.files if self.store is None else (*self.files, self.store)

    @cached_property
    def scores(self) -> xr.DataArray:
        """Each row's score, on the input's coordinates. Higher is more outlying; NaN for a row without values."""
        return self.layout.wrap(self.row_scores, "score")

    @cached_property
    def flags(self) -> xr.DataArray:
        """Whether each row's score is above the threshold."""
        return self.layout.wrap(self.row_scores > self.threshold, "flag")

    @property
    def truth(self) -> xr.DataArray | None:
        """The ground truth, if the data had one."""
        return None if self.row_truth is None else self.layout.wrap(self.row_truth, "truth")

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The names of the attributes."""
        return self.fitted_state.columns

    @property
    def method(self) -> Method:
        """The method that chose the subspaces."""
        return self.fitted_state.method

    @property
    def model(self) -> Model:
        """The outlier model, with any parameter adjusted to the number of rows."""
        return self.fitted_state.model

    @property
    def seed(self) -> int:
        """The random seed of the run."""
        return self.fitted_state.seed

    @property
    def details(self) -> dict[str, np.ndarray]:
        """Intermediate results of the search, such as RefOut's pool or the graph of 4S."""
        return self.fitted_state.search_result.details

    @property
    def sizes(self) -> dict[str, int]:
        """The numbers of scored rows, of search rows and of reference rows."""
        return {
            "rows": len(self.row_scores),
            "search_rows": len(self.fitted_state.search_indices),
            "reference_rows": len(self.fitted_state.pooled_group.reference),
        }

    def rank_rows(self, count: int) -> np.ndarray:
        """Return the positions of the `count` highest scores, descending."""
        scores = self.row_scores
        if count <= len(self.top_rows.positions):
            return self.top_rows.positions[:count]
        if isinstance(scores, np.ndarray):
            return find_top_indices(scores, count)
        block_starts = np.cumsum([0, *scores.chunks[0][:-1]])
        candidate_positions = np.concatenate(
            [
                block_start + find_top_indices(np.asarray(block_scores), count)
                for block_start, block_scores in zip(block_starts, scores.blocks, strict=True)
            ]
        )
        return candidate_positions[find_top_indices(np.asarray(scores[candidate_positions]), count)]

    def get_column_names(self, subspace: Iterable[int]) -> tuple[Hashable, ...]:
        """Return the names of the attributes with the column indices in `subspace`."""
        return tuple(self.columns[column_index] for column_index in subspace)

    def to_dataset(self) -> xr.Dataset:
        """Collect the scores and their provenance on the input's coordinates."""
        search_result = self.fitted_state.search_result
        subspace_names = [", ".join(map(str, self.get_column_names(subspace))) for subspace in search_result.subspaces]
        best_subspaces = self.layout.wrap(self.row_best, "best_subspace")
        variables: dict[str, Any] = {
            "score": self.scores,
            "flag": self.flags,
            "best_subspace": best_subspaces.assign_attrs(comment="index along subspace; -1: none"),
        }
        provenance = {"method": repr(self.method), "model": repr(self.model), "seed": self.seed}
        if self.truth is not None:
            variables["truth"], provenance[HAS_TRUTH] = self.truth, 1
        variables["subspace_attributes"] = ("subspace", subspace_names)
        variables["subspace_quality"] = ("subspace", search_result.quality)
        provenance |= self.sizes | {"threshold": self.threshold, "source": f"subspace_lab {__version__}"}
        return xr.Dataset(variables, attrs=provenance)


def build_export_dataset(scored: ScoredTable) -> xr.Dataset:
    """Build the dataset of a NetCDF or Zarr export: scores, labels and any truth, but no other column."""
    label_layout = select_label_coordinates(scored.layout, scored.ignored, scored.load_options)
    return replace(scored, layout=label_layout).to_dataset()


def format_truncation_notes(scored: ScoredTable) -> tuple[str, ...]:
    """Warn if the last row is flagged in the last attribute, and the file ends without a line terminator."""
    if scored.table is None or not scored.table.possibly_truncated or not scored.row_scores[-1] > scored.threshold:
        return ()
    subspace_index, last_column_index = int(scored.row_best[-1]), len(scored.columns) - 1
    if subspace_index < 0 or last_column_index not in scored.fitted_state.search_result.subspaces[subspace_index]:
        return ()
    return (
        f"The last row is flagged in {scored.columns[last_column_index]!r}, and no line end follows that value: "
        "the file may be cut off.",
    )
