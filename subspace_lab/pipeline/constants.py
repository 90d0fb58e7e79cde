"""Columns that were constant in the fitted data. They are not attributes, but new rows must have the same value."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..data.missing_values import mask_missing_values
from ..formatting import format_name_list

_RELATIVE_TOLERANCE = 1e-7  # the same value in single precision is no change


@dataclass(frozen=True)
class Constants:
    """The names, values and missing-value sentinels of constant columns."""

    columns: tuple[Hashable, ...]
    values: np.ndarray
    sentinels: np.ndarray

    def select_columns(self, keep_mask: np.ndarray) -> Constants:
        return Constants(tuple(compress(self.columns, keep_mask)), self.values[keep_mask], self.sentinels[:, keep_mask])

    def find_changes(self, new_values: np.ndarray) -> np.ndarray:
        """Return the mask of cells that differ from the constant. A missing value does not."""
        differences = np.abs(mask_missing_values(new_values, self.sentinels) - self.values)
        return differences > _RELATIVE_TOLERANCE * np.abs(self.values)

    def format_notes(self, change_counts: np.ndarray) -> list[str]:
        changed_columns = [
            f"{name} ({count:,})" for name, count in zip(self.columns, change_counts, strict=True) if count
        ]
        if not changed_columns:
            return []
        return [
            "Rows are flagged for differing in a column that was constant when fitted: "
            f"{format_name_list(changed_columns, 20, str)}. If that is expected, drop the column."
        ]
