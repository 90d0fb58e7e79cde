"""Feature bagging: the baseline that draws subspaces at random."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..parameters import parameter
from .base import Method, SearchContext, SearchResult


@dataclass(frozen=True)
class RandomSubspaces(Method):
    """The mean score over random subspaces, each with at least half of the attributes but not all.

    Also known as feature bagging. The subspaces do not depend on the data, so their quality is NaN.

    References
    ----------
    A. Lazarevic and V. Kumar, "Feature Bagging for Outlier Detection", KDD 2005.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 6), sl.RandomSubspaces(rounds=10))
    >>> len(result.subspaces)
    10
    """

    search_rows: ClassVar[int] = 2  # nothing is searched

    rounds: int = parameter(100, "Subspaces drawn.", low=1, high=10_000)

    def search(self, context: SearchContext) -> SearchResult:
        column_count, subspaces = len(context.columns), []
        for round_index in range(self.rounds):
            rng = np.random.default_rng([context.seed, round_index])
            subspace_size = rng.integers(column_count // 2, column_count) if column_count > 1 else 1
            subspaces.append(tuple(np.sort(rng.permutation(column_count)[:subspace_size]).tolist()))
        return SearchResult(subspaces, np.full(self.rounds, np.nan))
