"""The interface of outlier models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from ..execution.executor import Executor
from ..parameters import Configured, parameter


class InlierRange(NamedTuple):
    """A model's scores for evenly spaced rows, none of which is an outlier."""

    interior_score: float
    max_boundary_score: float


class Fitted(Protocol):
    """A model fitted to reference rows in one subspace. Scores are finite, and higher is more outlying."""

    @property
    def scores(self) -> np.ndarray:
        """The reference rows' scores, in which no row is its own neighbour."""

    def score(self, points: np.ndarray) -> np.ndarray:
        """Score new rows. A row's score does not depend on the other rows of `points`."""


@dataclass(frozen=True)
class Model(Configured, ABC):
    """The base class of outlier models, which score rows in one subspace.

    A subclass is a frozen dataclass that declares its fields with `parameter` and implements `fit`.

    Attributes
    ----------
    row_limit : int or None
        A class attribute. Tables with more rows are refused before any work starts.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_lab.models.base import Model
    >>> isinstance(sl.LOF(), Model)
    True
    """

    row_limit: ClassVar[int | None] = None

    @abstractmethod
    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        """Fit the model to the reference rows of one subspace.

        Parameters
        ----------
        points : ndarray of float64, shape (rows, attributes)
            At least two rows, without NaN, in any memory order.
        seed : int, default 0
            The seed of any randomness in the model.

        Returns
        -------
        Fitted
            An object with `scores` for these rows, and a method `score(points)` for new rows.

        Examples
        --------
        >>> import numpy as np
        >>> import subspace_lab as sl
        >>> sl.DB(k=1).fit(np.array([[0.0], [1.0], [5.0]])).scores
        array([1., 1., 4.])
        """

    def fit_in_parts(self, points: np.ndarray, executor: Executor, seed: int = 0) -> Fitted:
        """Fit as `fit` does, in several tasks if the model can split one subspace. Overriding this is optional.

        Parameters
        ----------
        points, seed
            As for `fit`.
        executor : Executor
            The run's executor.

        Returns
        -------
        Fitted
            The same result as `fit`.
        """
        return self.fit(points, seed)

    def score_subspaces(self, table: np.ndarray, subspaces: Sequence[Sequence[int]], seed: int = 0) -> np.ndarray:
        """Fit the model in each subspace, and return the rows' scores.

        Parameters
        ----------
        table : ndarray of float64, shape (rows, attributes)
            As `points` of `fit`.
        subspaces : sequence of sequence of int
            The column indices of each subspace.
        seed : int, default 0
            As for `fit`.

        Returns
        -------
        ndarray of float64, shape (subspaces, rows)

        Examples
        --------
        >>> import numpy as np
        >>> import subspace_lab as sl
        >>> sl.DB(k=1).score_subspaces(np.array([[0.0, 0.0], [1.0, 2.0], [5.0, 4.0]]), [[0], [1]])
        array([[1., 1., 4.],
               [2., 2., 2.]])
        """
        return np.array([self.fit(table[:, subspace], seed).scores for subspace in subspaces], np.float64)

    def adjust_to_row_count(self, row_count: int) -> Self:
        """Return the model with the parameters that `fit` uses for `row_count` rows.

        Parameters
        ----------
        row_count : int
            The number of reference rows.

        Returns
        -------
        Model

        Raises
        ------
        InputError
            If the model cannot run on this many rows.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.LOF(k=50).adjust_to_row_count(6)
        LOF(k=5)
        """
        return self

    def compute_inlier_range(self, column_count: int) -> InlierRange | None:
        """Return the scores that are ordinary in any data, if the model's scores have an absolute scale.

        The default threshold does not fall into this range, even if most scores are tied. Overriding this is optional.

        Parameters
        ----------
        column_count : int
            The number of attributes in the subspace.

        Returns
        -------
        InlierRange or None
            By default, None.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.LOF().compute_inlier_range(1)
        InlierRange(interior_score=1.0, max_boundary_score=2.0)
        """
        return None

    def estimate_cost(self, row_count: int, column_count: int) -> float:
        """Estimate the time of one fit, which sizes tasks and identifies infeasible jobs.

        Parameters
        ----------
        row_count, column_count : int
            The shape of `points`.

        Returns
        -------
        float
            Approximate seconds.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.LOF().estimate_cost(1000, 2) < sl.LOF().estimate_cost(100_000, 2)
        True
        """
        return 2e-5 + 3e-7 * row_count * column_count


@dataclass(frozen=True)
class NeighbourModel(Model):
    """A model that scores a row by its k nearest neighbours."""

    k: int = parameter(10, "How many nearest neighbours a row is compared with.", low=1)

    def adjust_to_row_count(self, row_count: int) -> Self:
        return self if self.k < row_count else replace(self, k=row_count - 1)
