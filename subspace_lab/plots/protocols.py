"""The attributes that the plots read from results, declared here so that this package need not import them.

They are declared as properties, because the fields of a frozen dataclass match only read-only attributes.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd


class ResultLike(Protocol):
    """The part of `subspace_lab.Result` that the 4S graph reads."""

    @property
    def columns(self) -> Sequence[Hashable]: ...
    @property
    def details(self) -> Mapping[str, Any]: ...
    @property
    def subspaces(self) -> pd.DataFrame: ...


class ExplanationLike(Protocol):
    """The part of `subspace_lab.Explanation` that its plot and its HTML read. `str()` gives its sentence."""

    __dataclass_fields__: ClassVar[dict[str, Any]]  # for `dataclasses.replace`

    @property
    def label(self) -> Any: ...
    @property
    def position(self) -> int: ...
    @property
    def score(self) -> float: ...
    @property
    def attributes(self) -> Sequence[Hashable]: ...
    @property
    def suspect(self) -> Hashable | None: ...
    @property
    def predicted(self) -> Any: ...
    @property
    def predicted_interval(self) -> tuple[float, float] | None: ...
    @property
    def values(self) -> pd.Series: ...
    @property
    def expected(self) -> pd.Series: ...
    @property
    def neighbours(self) -> pd.DataFrame: ...
    @property
    def background(self) -> pd.DataFrame: ...
    @property
    def background_positions(self) -> np.ndarray: ...
    @property
    def units(self) -> Mapping[Any, str]: ...


class ClusteringLike(Protocol):
    """The part of `subspace_lab.Clustering` that its plot reads."""

    @property
    def clusters(self) -> pd.DataFrame: ...
    @property
    def columns(self) -> Sequence[Hashable]: ...
    @property
    def positions(self) -> Sequence[np.ndarray]: ...
    @property
    def units(self) -> Mapping[Any, str]: ...
    @property
    def sample(self) -> Any: ...  # has `values` and `positions`
    @property
    def layout(self) -> Any: ...  # has `labels(positions)`


class ComparisonLike(Protocol):
    """The part of `subspace_lab.Comparison` that its plot reads."""

    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def summary(self) -> pd.DataFrame: ...
