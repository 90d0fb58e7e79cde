"""Everything that is fitted for judging new rows in time."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .baseline import Baseline
from .timeline import Timeline
from .totals import RunningTotals


@dataclass(frozen=True)
class StreamModel:
    """Without baselines and totals, each row is scored by itself."""

    timeline: Timeline
    column_count: int
    base_score: float = 0.0  # of a statistic that is at its limit: Auto's default threshold
    row_score_slope: float = 1.0  # scales the rows' own scores, so that held-out rows keep below the threshold
    baselines: dict[tuple | None, Baseline] = field(default_factory=dict)  # by series; None for all others
    totals: RunningTotals | None = None
    notes: tuple[str, ...] = ()

    @property
    def has_charts(self) -> bool:
        return bool(self.baselines) or self.totals is not None

    @cached_property
    def mask_bounds(self) -> np.ndarray:
        """By column, the value above which a cell is judged by its change, and left out of its row's own score."""
        bounds = np.full(self.column_count, np.inf)
        for baseline in self.baselines.values():
            bounds[baseline.is_wandering] = -np.inf
        if self.totals is not None:
            bounds[self.totals.columns] = self.totals.maxima
        return bounds

    def get_baseline(self, series_key: tuple) -> Baseline | None:
        return self.baselines.get(series_key, self.baselines.get(None))
