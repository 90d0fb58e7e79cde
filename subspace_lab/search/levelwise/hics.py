"""The HiCS method."""

from dataclasses import dataclass

from ...parameters import parameter
from ..base import Method, SearchContext, SearchResult
from ..measures.contrast import ContrastMeasure
from .apriori import run_apriori


@dataclass(frozen=True)
class HiCS(Method):
    """The mean score over the subspaces whose attributes depend most on each other.

    A subspace's contrast is the mean deviation between one attribute's marginal distribution and its distribution
    within random slices of the other attributes. Subspaces of high contrast grow level by level from pairs.

    References
    ----------
    F. Keller, E. Müller and K. Böhm, "HiCS: High Contrast Subspaces for Density-Based Outlier Ranking", ICDE 2012.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> data = sl.planted(400, 6, groups=[("curve", 2)])
    >>> result = sl.detect(data, sl.HiCS(top=5))
    >>> {"x0", "x1"} <= set(result.subspaces["attributes"][0])
    True
    """

    iterations: int = parameter(50, "Random slices drawn for each subspace.", low=1, high=100_000)
    alpha: float = parameter(0.1, "The share of rows expected in a slice.", low=0, high=1, exclusive=True)
    cutoff: int = parameter(400, "Subspaces kept of each size.", low=1, high=10_000)
    top: int = parameter(100, "Subspaces that rows are scored in.", low=1)
    test: str = parameter("ks", "How a slice is compared with all rows.", choices=("ks", "welch"))

    def search(self, context: SearchContext) -> SearchResult:
        contrast = ContrastMeasure(context, self.iterations, self.alpha, self.test)
        subspaces, quality = run_apriori(context, contrast, self.cutoff)
        return SearchResult(subspaces[: self.top], quality[: self.top])
