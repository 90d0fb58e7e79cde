"""What Auto's search hands to its scorer, and how that is stored in a `SearchResult`."""

from dataclasses import dataclass

import numpy as np

from ...models.projection import Subspace
from ..base import SearchResult

_SUBSAMPLE_KEY = "subsample_size"  # saved results hold this key


@dataclass(frozen=True)
class AutoState:
    """The outcome of Auto's search."""

    reported_subspaces: list[Subspace]  # one for each dependency; distances are measured in these
    other_subspaces: list[Subspace]  # the steps that led to them, which only other models score
    column_count: int
    subsample_size: int  # reference rows that each row is measured to

    @property
    def all_subspaces(self) -> list[Subspace]:
        """The list that a row's best subspace is an index into."""
        columns = range(self.column_count)
        return [*self.reported_subspaces, *self.other_subspaces, *zip(columns), tuple(columns)]

    @property
    def column_subspace_indices(self) -> np.ndarray:
        return len(self.reported_subspaces) + len(self.other_subspaces) + np.arange(self.column_count)

    @property
    def full_space_index(self) -> int:
        return len(self.reported_subspaces) + len(self.other_subspaces) + self.column_count

    @classmethod
    def from_search_result(cls, search_result: SearchResult) -> AutoState:
        subspaces, reported_count = search_result.subspaces, search_result.reported_count
        column_count, subsample_size = max(map(len, subspaces)), int(search_result.details[_SUBSAMPLE_KEY].item())
        return cls(
            subspaces[:reported_count], subspaces[reported_count : -column_count - 1], column_count, subsample_size
        )

    def to_search_result(self, contrasts: dict[Subspace, float], notes: tuple[str, ...]) -> SearchResult:
        subspaces, details = self.all_subspaces, {_SUBSAMPLE_KEY: np.array([self.subsample_size])}
        quality = np.array([contrasts.get(subspace, np.nan) for subspace in subspaces])
        return SearchResult(subspaces, quality, len(self.reported_subspaces), details, notes)
