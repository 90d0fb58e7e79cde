"""Which attributes are categories or angles."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class ColumnTypes:
    """One entry for each attribute, in the table's order."""

    levels: tuple[tuple[str, ...] | None, ...]  # a category's levels, whose indices are its values; None for a number
    periods: np.ndarray  # an angle's full circle; NaN for other attributes

    @classmethod
    def from_names(
        cls,
        columns: Sequence[Hashable],
        categories: Mapping[Hashable, tuple[str, ...]],
        periods: Mapping[Hashable, float],
    ) -> ColumnTypes:
        levels = tuple(categories.get(name) for name in columns)
        return cls(levels, np.array([periods.get(name, np.nan) for name in columns], float))

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.array([levels is not None for levels in self.levels], bool)

    @cached_property
    def is_circular(self) -> np.ndarray:
        return ~np.isnan(self.periods)

    @cached_property
    def is_numeric(self) -> np.ndarray:
        """Whether an attribute is neither a category nor an angle."""
        return ~self.is_categorical & ~self.is_circular
