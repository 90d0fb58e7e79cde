"""The baseline without a subspace search."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .base import Method, SearchContext, SearchResult


@dataclass(frozen=True)
class FullSpace(Method):
    """The model on all attributes at once.

    This is conventional outlier detection, and the baseline for the subspace methods. Irrelevant attributes dilute
    its distances, so it misses outliers that deviate in only a few attributes of a wide table.

    References
    ----------
    M. M. Breunig, H.-P. Kriegel, R. T. Ng and J. Sander, "LOF: Identifying Density-Based Local Outliers",
    SIGMOD 2000 (the default model).

    Examples
    --------
    >>> import subspace_lab as sl
    >>> result = sl.detect(sl.planted(200, 4), sl.FullSpace(), model=sl.LOF(k=20))
    >>> result.subspaces["attributes"].tolist()
    [('x0', 'x1', 'x2', 'x3')]
    """

    search_rows: ClassVar[int] = 2  # nothing is searched
    reference_rows: ClassVar[int] = 100_000

    def search(self, context: SearchContext) -> SearchResult:
        return SearchResult([tuple(range(len(context.columns)))], np.array([np.nan]))
