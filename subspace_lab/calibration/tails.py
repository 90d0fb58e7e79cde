"""Turn values, residuals and distances into surprisals: about exp(-s) of ordinary rows reach a surprisal of s.

Each side of the median has a generalised Pareto tail in the squared deviation, which spans normal to power-law tails.
"""

from typing import NamedTuple

import numpy as np

from ..execution.local_threads import map_in_threads, split_by_cells
from ..kernels.cells.tails import (
    ANCHOR_SQUARE,
    ANCHOR_SURPRISAL,
    PARAMETER_COUNT,
    SCALE,
    SHAPE,
    compute_surprisals,
    fit_tails,
)
from .config import CONFIG, TailConfig

_MIN_DEVIATION = 1e-6  # values are in units of their spread, and float32 resolves no less


class TailModel(NamedTuple):
    """The tails of several series of values."""

    medians: np.ndarray
    parameters: np.ndarray  # by (series, lower or upper side, parameter)

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        min_deviations: np.ndarray | float = 0.0,
        config: TailConfig = CONFIG.tail,
        steps: np.ndarray | float = 0.0,
    ) -> TailModel:
        """Fit to values by (series, row). No tail is narrower than a normal's with `min_deviations`.

        `steps` are the gaps that discrete values leave, which set no clump apart.
        """
        model, zeros = cls(np.empty(len(values)), np.empty((len(values), 2, PARAMETER_COUNT))), np.zeros(len(values))
        deviations, gaps = np.fmax(zeros + min_deviations, _MIN_DEVIATION), zeros + steps

        def fit_block(series: slice) -> None:
            # NumPy sorts NaN several times slower.
            sorted_values = np.fmin(values[series], np.inf, dtype=np.float32, order="C")
            sorted_values.sort(axis=1)
            fit_tails(sorted_values, deviations[series], gaps[series], config, *(part[series] for part in model))

        map_in_threads(fit_block, split_by_cells(*values.shape))
        return model

    def compute_two_sided(self, values: np.ndarray) -> np.ndarray:
        """Compute the surprisal of lying as far from the median, for values by (series, row)."""
        return self._compute(values, 1.0)

    def compute_upper(self, values: np.ndarray) -> np.ndarray:
        """Compute the surprisal of being as high. It keeps falling below the median, so that it also ranks."""
        surprisals = self._compute(values, -1.0)
        surprisals += np.float32(np.log(2))
        return surprisals

    def compute_bounds(self, surprisal: float) -> np.ndarray:
        """Compute the lower and the upper value that have this two-sided surprisal, by (side, series)."""
        anchor_square, anchor_surprisal, scale, shape = (
            self.parameters[:, :, index].T for index in (ANCHOR_SQUARE, ANCHOR_SURPRISAL, SCALE, SHAPE)
        )
        inner_square = anchor_square * surprisal / np.maximum(anchor_surprisal, surprisal)
        outer_square = scale * np.expm1(shape * np.maximum(surprisal - anchor_surprisal, 0)) / shape
        return self.medians + np.sqrt(inner_square + outer_square) * [[-1], [1]]

    def _compute(self, values: np.ndarray, lower_sign: float) -> np.ndarray:
        surprisals = np.empty(values.shape, np.float32)
        compute_surprisals(np.ascontiguousarray(values, np.float32), *self, lower_sign, surprisals)
        return surprisals
