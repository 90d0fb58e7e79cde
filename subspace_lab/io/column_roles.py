"""The roles that the caller assigns to columns, and the rules that every kind of input shares."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy import dask

from ..data.table import Array, fill_masked_values, is_lazy
from ..errors import InputError
from ..parameters import validate_column_names

# The reasons in `Table.ignored`.
TRUTH = "ground truth"
CLASSES = "classes that do not mark outliers"
GROUPS = "groups the rows"
LABEL = "row label"
NOT_CHOSEN = "not in columns="
DATE = "date or time"
IDENTIFIER = "identifier"
TEXT = "text"
CATEGORICAL = "categorical"
QUALITY_FLAG = "quality flag"

_TRUTH_NAMES = ("outlier", "is_anomaly", "class")
_OUTLIER_WORDS = {"1", "true", "yes", "y", "o", "outlier", "anomaly", "anomalous", "abnormal"}
_INLIER_WORDS = {"0", "false", "no", "n", "inlier", "normal", "nominal", ""}


@dataclass(frozen=True)
class ColumnRoles:
    """The keywords that assign each column's role, with names as tuples."""

    columns: tuple[Hashable, ...] | None
    sample_dims: tuple[Hashable, ...]
    label: tuple[Hashable, ...]
    by: tuple[Hashable, ...]
    truth: Any  # a name, one value per row, None for the conventional names, or False for no truth
    time: tuple[Hashable, ...] | None = None  # the columns that make up the time; None infers it, () means no time
    infers_groups: bool = False  # `by` was not given, so a long table is grouped by its parameter
    retained_names: Collection[Hashable] = ()  # a fitted result's coordinates and time parts, which new rows keep
    categories: tuple[Hashable, ...] = ()  # the columns that must be categories
    infers_categories: bool = False
    allows_categories: bool = False  # text in `columns` is a category, and not an error

    @property
    def truth_is_values(self) -> bool:
        return isinstance(self.truth, list) or getattr(self.truth, "ndim", 0) > 0

    def find_truth_names(self, available: Collection[Hashable]) -> list[Hashable]:
        """Return the truth columns, which are never attributes. The first is used, unless values were given."""
        if self.truth is False:
            return []
        conventional_names = [
            name for truth_name in _TRUTH_NAMES for name in available if str(name).lower() == truth_name
        ]
        if self.truth is None or self.truth_is_values:
            return conventional_names
        validate_column_names([self.truth], available, "truth")
        return list(dict.fromkeys([self.truth, *conventional_names]))

    def align_truth(self, *indexes: pd.Index) -> ColumnRoles:
        """Return a copy whose Series of truth is in the order of the first of `indexes` that has the same labels."""
        if not isinstance(self.truth, pd.Series) or len(self.truth) != len(indexes[0]):
            return self
        truth_index = self.truth.index
        for index in indexes:
            if truth_index.equals(index):
                return self
            is_comparable = truth_index.is_unique and index.is_unique and truth_index.nlevels == index.nlevels
            if is_comparable and index.isin(truth_index).all():
                return replace(self, truth=self.truth.reindex(index))
        raise InputError("The index of truth does not match the rows'. To go by position, pass truth.to_numpy().")

    def read_truth(self, names: list[Hashable], get_column: Callable[[Any], Any], row_count: int) -> Array | None:
        """Return one boolean per row, from the given values or from `get_column(names[0])`."""
        if not self.truth_is_values and not names:
            return None
        values = self.truth if self.truth_is_values else get_column(names[0])
        if is_lazy(values) and np.isnan(values.shape).any():
            values = values[:].compute_chunk_sizes()
        values = fill_masked_values(values).reshape(-1)
        if len(values) != row_count:
            raise InputError(f"truth has {len(values):,} values for {row_count:,} rows; give one for each row.")
        outlier_mask = parse_truth(values)
        if outlier_mask is None and self.truth is not None:
            raise InputError(
                "truth must mark ordinary rows with 0, False or 'no' and outliers otherwise, "
                "or ordinary rows with 1 and outliers with -1."
            )
        return outlier_mask


def parse_truth(values: Any) -> Array | None:
    """Return one boolean per row, or None if the values do not distinguish outliers from inliers.

    Missing values mark no outlier. Numeric Dask arrays stay lazy, after one pass that identifies their convention.
    """
    if values.dtype.kind == "b":
        return values
    if values.dtype.kind not in "iuf":
        words = pd.Series(np.asarray(values)).astype("string").fillna("").str.strip(" '\"").str.lower()
        if words.isin(_OUTLIER_WORDS | _INLIER_WORDS).all():
            return words.isin(_OUTLIER_WORDS).to_numpy(bool)
        numbers = pd.to_numeric(words, errors="coerce")
        is_numeric = (numbers.notna() | (words == "")).all()
        return parse_truth(numbers.to_numpy(float, na_value=np.nan)) if is_numeric else None
    missing_mask = np.isnan(values)
    evidence = (values == 0).any(), ((abs(values) == 1) | missing_mask).all() & ~missing_mask.all()
    has_zero, has_only_signs = dask.compute(*evidence) if is_lazy(values) else evidence
    if has_zero:
        return (values != 0) & ~missing_mask
    return values < 0 if has_only_signs else None  # scikit-learn's convention


def normalize_names(value: Any, keyword: str) -> tuple[Hashable, ...]:
    """Return one name, or several, as a tuple."""
    if value is None:
        return ()
    if keyword in ("by", "label", "time") and isinstance(value, pd.Series | xr.DataArray):
        raise InputError(f"{keyword} takes names, not values. Add the values to the data with assign, and name them.")
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = tuple(item.item() if isinstance(item, np.generic) else item for item in items)
    if not all(isinstance(name, Hashable) for name in names) or len(set(names)) < len(names):
        raise InputError(f"{keyword} takes a name or a list of different names.")
    return names
