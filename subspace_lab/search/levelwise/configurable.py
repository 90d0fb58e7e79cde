"""The Apriori search with a choice of quality measures."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...parameters import parameter
from ..base import SearchContext
from ..measures.contrast import ContrastMeasure
from ..measures.corr import ColumnBlocks
from ..measures.entropy import GridEntropy
from .apriori import QualityMeasure
from .base import LevelwiseMethod
from .enclus import Enclus


def _create_corr_measure(context: SearchContext) -> QualityMeasure:
    """Return a measure: the sum over pairs of normalised Corr above its null value, divided by the size minus one."""
    pair_weights = np.zeros((context.points.shape[1],) * 2)

    def measure_quality(stage: str, candidates: np.ndarray) -> np.ndarray:
        if candidates.shape[1] == 2:
            exact_corr = ColumnBlocks.from_ranks(context.executor, context.points).compute_exact_corr(stage, candidates)
            pair_weights[*candidates.T] = np.where(
                exact_corr.row_counts > 1, exact_corr.normalise(exact_corr.corr - exact_corr.null_corr), -np.inf
            )
        column_pairs = combinations(candidates.T, 2)
        return np.sum([pair_weights[pair] for pair in column_pairs], axis=0) / (candidates.shape[1] - 1)

    return measure_quality


def _create_total_correlation_measure(context: SearchContext) -> QualityMeasure:
    """Return a measure: total correlation above its null value per column, which an independent column lowers."""
    grid_entropy = GridEntropy(context, Enclus.bins)

    def measure_quality(stage: str, candidates: np.ndarray) -> np.ndarray:
        entropies = grid_entropy(stage, candidates)
        return (entropies.total_correlation - entropies.null_total_correlation) / candidates.shape[1]

    return measure_quality


_MEASURE_FACTORIES = {
    "contrast": ContrastMeasure,
    "corr": _create_corr_measure,
    "total_correlation": _create_total_correlation_measure,
}


@dataclass(frozen=True)
class Apriori(LevelwiseMethod):
    """The search of HiCS, under contrast, Corr or total correlation.

    Subspaces grow level by level from pairs, and a row's score is its mean over the best of them. Use the method to
    compare quality measures under one search. More than 2,000 attributes raise an `InputError`.

    References
    ----------
    R. Agrawal and R. Srikant, "Fast Algorithms for Mining Association Rules", VLDB 1994.

    F. Keller, E. Müller and K. Böhm, "HiCS: High Contrast Subspaces for Density-Based Outlier Ranking", ICDE 2012.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> data = sl.planted(400, 6, groups=[("curve", 2)])
    >>> sl.detect(data, sl.Apriori(measure="corr")).subspaces["attributes"][0]
    ('x0', 'x1')
    """

    measure: str = parameter("contrast", "How a subspace's quality is measured.", choices=tuple(_MEASURE_FACTORIES))

    def create_measure(self, context: SearchContext) -> QualityMeasure:
        return _MEASURE_FACTORIES[self.measure](context)
