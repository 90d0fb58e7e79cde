"""Why a row is odd, or that it is not."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from .sentences import Finding
lazy from ..plots.explanation import plot_explanation

type Kind = Literal["extreme", "combination", "ordinary", "unscored"]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """`str()` gives it as a sentence, and `plot()` as a picture. All values are in the user's units.

    `Result.explain` and `Result.explain_at` return it.

    Attributes
    ----------
    label, position
        The row's label, and its position in the table.
    attributes : tuple
        The columns in which the row stands out; for an ordinary row, where it comes closest to that.
    score, rank : float
        The row's score in the result, and the fraction of sampled rows that score lower.
    kind : {"extreme", "combination", "ordinary", "unscored"}
        Whether a flagged row stands out in one attribute or in several. A row that is not flagged is "ordinary".
    suspect : name or None
        The attribute that is most likely wrong. None if the row is rare but consistent, or has no surprising cell.
    predicted : float, str or None
        The value or level that the rest of the row predicts for `suspect`.
    predicted_interval : tuple of float, or None
        The range that holds 95% of such values. None for a category.
    values, expected : pandas.Series
        The row's values in `attributes`, and the median of `neighbours`.
    neighbours, background : pandas.DataFrame
        The nearest ordinary rows, and a sample of the other rows that the row was compared with.
    background_flags, background_positions : numpy.ndarray
        Whether each row of `background` is flagged, and its position in the table.
    units : dict
        The units of those `attributes` that have one.
    demanded : float or None
        If the row breaks a rule, the value that the rule gives for the last attribute.
    group : str or None
        The group within which the row was compared.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> frame = sl.planted(200, 4)
    >>> frame.loc[7, "x2"] = 50
    >>> explanation = sl.detect(frame).explain(7)
    >>> explanation.kind, explanation.attributes
    ('extreme', ('x2',))
    """

    label: Hashable
    position: int
    attributes: tuple[Hashable, ...]
    score: float
    rank: float
    kind: Kind
    suspect: Hashable | None
    predicted: Any
    predicted_interval: tuple[float, float] | None
    values: pd.Series
    expected: pd.Series
    neighbours: pd.DataFrame
    background: pd.DataFrame
    background_flags: np.ndarray
    background_positions: np.ndarray
    units: dict[Hashable, str]
    demanded: float | None
    group: str | None
    _finding: Finding

    def plot(self) -> Any:
        """Plot the row among the others.

        Returns
        -------
        bokeh.models.LayoutDOM
            A figure, which a notebook shows by itself.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> figure = sl.detect(sl.planted(200, 4)).explain(0).plot()
        """
        return plot_explanation(self)

    def __str__(self) -> str:
        return self._finding.describe(self.label)

    __repr__ = __str__
