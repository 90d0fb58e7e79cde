"""The data that a run has fitted. Scorers are derived from it deterministically, by `fitting.fit_scorers`."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..data.column_types import ColumnTypes
from ..models.base import Model
from ..search.base import Method, SearchResult
from .constants import Constants
from .reference_groups import ReferenceGroup
from .rows import Sample
lazy from ..cells.model import CellModel


@dataclass(frozen=True)
class FittedState:
    """Plain data, sufficient to score and explain any row."""

    method: Method
    model: Model
    seed: int
    scoring_version: int  # the method's `scoring_version` at the time of the search
    columns: tuple[Hashable, ...]
    sentinels: np.ndarray  # the missing-value sentinels
    constants: Constants
    sample: Sample
    search_indices: np.ndarray  # the indices into `sample` of the rows that the search uses
    group_names: tuple[str, ...]
    reference_groups: list[ReferenceGroup]
    reference_index_of_group: np.ndarray  # for each group, an index into `reference_groups`
    search_result: SearchResult = field(default_factory=lambda: SearchResult([], np.empty(0)))
    categories: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)  # each category's levels
    periods: dict[Hashable, float] = field(default_factory=dict)  # each angle's full circle
    cell_model_cache: dict[int, CellModel] = field(default_factory=dict)  # by reference group, filled on first use

    @cached_property
    def column_types(self) -> ColumnTypes:
        return ColumnTypes.from_names(self.columns, self.categories, self.periods)

    @property
    def pooled_index(self) -> int:
        """The index of the reference group that is drawn from all rows."""
        return next(index for index, reference_group in enumerate(self.reference_groups) if reference_group.is_pooled)

    @property
    def pooled_group(self) -> ReferenceGroup:
        return self.reference_groups[self.pooled_index]

    @property
    def is_outdated(self) -> bool:
        """Whether `search_result` come from another scoring version than the installed method's."""
        return self.scoring_version != self.method.scoring_version

    def get_reference_group(self, group_id: int) -> ReferenceGroup:
        return self.reference_groups[self.reference_index_of_group[group_id]]

    def map_group_names(self, group_names: tuple[str, ...]) -> np.ndarray:
        """Return each group's reference group index. A group that was not fitted uses the pooled one."""
        pooled_index = self.pooled_index
        index_by_name = dict(zip(self.group_names, self.reference_index_of_group.tolist(), strict=False))
        return np.array([index_by_name.get(name, pooled_index) for name in group_names] or [pooled_index])
