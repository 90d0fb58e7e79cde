"""The positions of a category's levels along an axis."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import PlainText

from .style import truncate_text

MAX_LEVELS = 12  # on one axis; rarer levels share its last position
_MAX_LABEL_LENGTH = 18


@dataclass(frozen=True)
class LevelAxis:
    """The levels at the positions 0, 1, and so on."""

    levels: tuple[Any, ...]
    merged_count: int  # of further levels, which share the next position

    @classmethod
    def from_columns(cls, columns: Iterable[pd.Series], required_levels: Collection[Any]) -> LevelAxis:
        """Select the frequent levels of `columns` and the `required_levels`, in the order of the categorical dtype."""
        counts: dict[Any, int] = {}
        for column in columns:
            for level, count in column.value_counts(sort=False).items():
                counts[level] = counts.get(level, 0) + count
        counts |= {level: counts.get(level, 0) for level in required_levels}
        present_levels = [level for level, count in counts.items() if count or level in required_levels]
        ranked_levels = sorted(present_levels, key=lambda level: (level not in required_levels, -counts[level]))
        shown_levels = set(ranked_levels if len(ranked_levels) <= MAX_LEVELS else ranked_levels[: MAX_LEVELS - 1])
        return cls(tuple(level for level in counts if level in shown_levels), len(present_levels) - len(shown_levels))

    @property
    def labels(self) -> list[str]:
        labels = [truncate_text(str(level), _MAX_LABEL_LENGTH) for level in self.levels]
        return [*labels, f"({self.merged_count} others)"] if self.merged_count else labels

    def compute_positions(self, values: Iterable[Any]) -> np.ndarray:
        """Return each value's position, or NaN if it is missing."""
        cells = pd.Index(values, dtype=object)
        positions = pd.Index(self.levels, dtype=object).get_indexer(cells).astype(float)
        positions[positions < 0] = len(self.levels)
        return np.where(cells.isna(), np.nan, positions)

    def get_tick_properties(self, axis_name: str) -> dict[str, dict[str, Any]]:
        """Return the properties of the axis `axis_name`, and of its FixedTicker `axis_name`_ticker."""
        tick_labels = {tick: PlainText(label) for tick, label in enumerate(self.labels)}
        return {axis_name: {"major_label_overrides": tick_labels}, f"{axis_name}_ticker": {"ticks": list(tick_labels)}}


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
