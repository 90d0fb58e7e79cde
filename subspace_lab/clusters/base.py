"""The interface of clustering methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..execution.executor import Executor
from ..models.ensemble import Subspace
from ..parameters import Configured


@dataclass(frozen=True)
class Partition:
    """The disjoint clusters of one subspace. A label is an index into `ranks`, or -1 for no cluster."""

    subspace: Subspace
    ranks: np.ndarray  # the clusters of all partitions are listed by ascending rank
    assign_labels: Callable[[np.ndarray], np.ndarray]  # takes scaled, complete rows projected onto the subspace
    sample_labels: np.ndarray | None = None  # if set, overrides `assign_labels` for the rows of the sample


@dataclass(frozen=True)
class Clusterer(Configured, ABC):
    """Finds clusters in a seeded sample; every row of the table is then assigned to them."""

    search_rows: ClassVar[int]

    def validate_table_size(self, column_count: int, subspaces_given: bool) -> None:
        """Raise an InputError, before any data is read, if the job exceeds the method's limits."""

    @abstractmethod
    def find_partitions(
        self, points: np.ndarray, subspaces: list[Subspace], executor: Executor
    ) -> tuple[list[Partition], list[str]]:
        """Return the clusters of the scaled sample `points`, one partition per subspace, and notes for the user."""
