"""The base class of the methods that evaluate every pair of columns and then grow subspaces with Apriori."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...errors import InputError
from ...models.base import Model
from ...parameters import parameter
from ..base import Method, SearchContext, SearchResult
from .apriori import QualityMeasure, run_apriori


@dataclass(frozen=True, kw_only=True)
class LevelwiseMethod(Method):
    """The mean score over the best subspaces that the Apriori search finds under a quality measure."""

    max_column_count: ClassVar[int] = 2000
    prune: ClassVar[bool] = True  # drop the subspaces that a superset dominates

    cutoff: int = parameter(400, "Subspaces kept of each size.", low=1, high=10_000)
    top: int = parameter(100, "Subspaces that rows are scored in.", low=1)

    @abstractmethod
    def create_measure(self, context: SearchContext) -> QualityMeasure:
        """Return the quality measure. It is called once per subspace size, in ascending order from pairs."""

    def validate_table_size(self, row_count: int, column_count: int, model: Model) -> None:
        if column_count > self.max_column_count:
            raise InputError(
                f"{type(self).__name__} scores every pair, so it takes at most {self.max_column_count:,} attributes, "
                f"and the data has {column_count:,}. Use FourS, or choose some with columns=."
            )

    def search(self, context: SearchContext) -> SearchResult:
        measure = self.create_measure(context)

        def measure_rounded(stage: str, candidates: np.ndarray) -> np.ndarray:
            # Without rounding, the columns' units would decide between subspaces of mathematically equal quality.
            return np.round(measure(stage, candidates), 11)

        subspaces, quality = run_apriori(context, measure_rounded, self.cutoff, self.prune)
        return SearchResult(subspaces[: self.top], quality[: self.top])
