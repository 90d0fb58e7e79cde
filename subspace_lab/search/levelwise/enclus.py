"""The Enclus method."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...models.ensemble import Subspace
from ...parameters import parameter
from ..base import SearchContext
from ..measures.entropy import GridEntropy
from .apriori import QualityMeasure
from .base import LevelwiseMethod


@dataclass(frozen=True)
class Enclus(LevelwiseMethod):
    """The mean score over the subspaces whose last attribute adds most total correlation on a grid.

    A subspace's quality is its interest gain: its total correlation minus the highest among its subsets, corrected by
    the same figure for shuffled columns. More than 2,000 attributes raise an `InputError`.

    References
    ----------
    C.-H. Cheng, A. W. Fu and Y. Zhang, "Entropy-based Subspace Clustering for Mining Numerical Data", KDD 1999.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> data = sl.planted(400, 6, groups=[("curve", 2)])
    >>> sl.detect(data, sl.Enclus(bins=8)).subspaces["attributes"][0]
    ('x0', 'x1')
    """

    bins: int = parameter(10, "Intervals of equal width that each attribute is cut into.", low=2, high=100)
    max_entropy: float | None = parameter(
        None, "Subspaces with this entropy or more, in bits, are dropped.", kind=float, low=0, exclusive=True
    )

    def create_measure(self, context: SearchContext) -> QualityMeasure:
        grid_entropy = GridEntropy(context, self.bins)
        # Of the previous level: each subspace's index, and its interest on the observed and on the shuffled columns.
        previous_indices: dict[Subspace, int] = {}
        previous_interest = np.empty((0, 2))

        def measure_interest_gain(stage: str, candidates: np.ndarray) -> np.ndarray:
            nonlocal previous_indices, previous_interest
            entropies = grid_entropy(stage, candidates)
            subspace_size = candidates.shape[1]
            interest_gain = interest = np.column_stack([entropies.total_correlation, entropies.null_total_correlation])
            subspaces = list(map(tuple, candidates.tolist()))
            if subspace_size > 2:
                subset_indices = [
                    [previous_indices[subset] for subset in combinations(subspace, subspace_size - 1)]
                    for subspace in subspaces
                ]
                interest_gain = interest - previous_interest[subset_indices].max(axis=1)
            previous_indices = {subspace: index for index, subspace in enumerate(subspaces)}
            previous_interest = interest
            observed_gain, shuffled_gain = interest_gain.T
            return np.where(entropies.entropy < (self.max_entropy or np.inf), observed_gain - shuffled_gain, -np.inf)

        return measure_interest_gain
