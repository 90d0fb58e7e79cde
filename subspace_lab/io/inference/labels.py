"""Decides which columns of a frame identify rows, and which of them label the result."""

import re
from collections.abc import Hashable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from ...data.timestamps import decode_compact_stamps
from ..column_roles import DATE, IDENTIFIER, TEXT

MAX_EXACT_INTEGER = 2**53  # float64 rounds integers above this

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|zip|zipcode|postcode)$|^id[\W_])|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(
    r"(?i:(^|[\W_])(no|nr|number|index|key|code|row|serial)\.?$|^(#|unnamed 1|unnamed: 0)$)"
    r"|[a-z](No|Nr|Number|Key|Code)$"
)
_UNIX_TIME_NAME = re.compile(r"(^|[\W_])(t|ts|time|epoch|unix|unixtime|at)$", re.I)
_DATE_NAME = re.compile(r"(^|[\W_])(date|datum|datetime|timestamp)$", re.I)
_PERIOD_NAME = re.compile(r"season|year", re.I)
_COMMENT_NAME = re.compile(r"comment|remark|description|message|(^|[\W_])(notes?|text)$", re.I)
_RATE_NAME = re.compile(r"(?i:[\W_]per[\W_])|[a-z]Per[A-Z]")  # as in sales_per_zip
_CUMULATIVE_NAME = re.compile(r"[\W_](to|since|until)[\W_](.*[\W_])?date$", re.I)  # as in rain_to_date
_MIN_COUNTER_ROWS = 10  # fewer rows may count up by chance
_MAJORITY_FRACTION = 0.9
_MIN_DATE_NUMBER = 1000  # years, day numbers and Unix times all count from long ago
_MIN_UNIX_TIME = 1e9  # the year 2001
_MIN_COUNT_LEVELS = 8  # the frequencies of fewer codes may be unimodal by chance
_MAX_SERIES_KEYS = 6  # columns whose pairs are tried as the labels of a series


def is_named_as_identifier(name: Hashable) -> bool:
    return bool(_IDENTIFIER_NAME.search(str(name))) and not is_named_as_rate(name)


def is_named_as_comment(name: Hashable) -> bool:
    return bool(_COMMENT_NAME.search(str(name)))


def is_named_as_rate(name: Hashable) -> bool:
    return bool(_RATE_NAME.search(str(name)))


def is_mostly_ordered(values: np.ndarray) -> bool:
    """Return whether nearly all changes between consecutive values are increases, or nearly all are decreases."""
    steps = np.diff(values[~np.isnan(values)])
    increase_count, decrease_count = (steps > 0).sum(), (steps < 0).sum()
    return bool(max(increase_count, decrease_count) >= _MAJORITY_FRACTION * (increase_count + decrease_count))


def get_exclusion_reason(name: Hashable, column: pd.Series) -> str | None:
    """Return why a column is no attribute, or None for a measurement."""
    if column.dtype.kind in "mM":
        return DATE
    if column.dtype.kind not in "biuf":
        if is_named_as_identifier(name):
            return IDENTIFIER
        return "complex numbers" if column.dtype.kind == "c" else TEXT
    if _holds_numeric_times(str(name), column):
        return DATE
    return IDENTIFIER if column.dtype.kind != "b" and _holds_identifiers(name, column) else None


def select_labels(
    columns: Mapping[Hashable, pd.Series], reasons: Mapping[Hashable, str], time_name: Hashable | None = None
) -> tuple[Hashable, ...]:
    """Select the columns that distinguish the rows, from those with an exclusion reason in `reasons`.

    In order of preference: `time_name`, with series keys if it repeats; names; ascending dates; other text; other
    dates; identifiers; series keys together with a date or a period; comments.
    """
    distinct_fractions = {name: _compute_distinct_fraction(columns[name]) for name in reasons}
    comments = [name for name in reasons if reasons[name] == TEXT and is_named_as_comment(name)]
    distinct = [name for name in reasons if distinct_fractions[name] >= _MAJORITY_FRACTION and name not in comments]
    texts = [name for name in distinct if reasons[name] == TEXT]
    dates = [name for name, reason in reasons.items() if reason == DATE]
    periods = [
        name
        for name in columns
        if _PERIOD_NAME.fullmatch(str(name)) and _compute_distinct_fraction(columns[name]) <= 0.5
    ]
    series_keys = [name for name in reasons if name not in (*dates, *periods, *distinct, *comments)]
    if time_name is not None:
        is_unique = columns[time_name].dropna().is_unique
        return (time_name,) if is_unique else _add_series_keys(columns, series_keys, time_name) or (time_name,)
    for candidates in (
        [name for name in texts if "name" in str(name).lower()],
        [name for name in dates if name in distinct and columns[name].dropna().is_monotonic_increasing],
        texts,
        [name for name in dates if distinct_fractions[name] == 1],
        [name for name in distinct if distinct_fractions[name] == 1 and not dates],
    ):
        if candidates:
            return (max(candidates, key=distinct_fractions.__getitem__),)
    finest_dates = sorted(dates, key=lambda name: -distinct_fractions[name])[:1]
    for date_name in dict.fromkeys((*dates[:1], *finest_dates, *periods)):
        if labels := _add_series_keys(columns, series_keys, date_name):
            return labels
    ranked = sorted(distinct_fractions, key=lambda name: -distinct_fractions[name])
    return tuple(name for name in ranked[:1] if distinct_fractions[name] > 0.5)


def _add_series_keys(
    columns: Mapping[Hashable, pd.Series], series_keys: list[Hashable], time_name: Hashable
) -> tuple[Hashable, ...]:
    """Return one or two of `series_keys` and `time_name`, if together they are unique; otherwise ()."""
    for keys in (*combinations(series_keys, 1), *combinations(series_keys[:_MAX_SERIES_KEYS], 2)):
        labels = (*keys, time_name)
        if not pd.DataFrame(dict(enumerate(columns[name] for name in labels))).duplicated().any():
            return labels
    return ()


def _holds_numeric_times(name: str, column: pd.Series) -> bool:
    if _DATE_NAME.search(name) and _are_date_numbers(name, _get_finite_values(column)):
        return True
    is_rising_time = _UNIX_TIME_NAME.search(name) and column.is_monotonic_increasing
    if is_rising_time and _get_finite_values(column).min(initial=np.inf) >= _MIN_UNIX_TIME:
        return True
    if name.lower() in ("time", "year") and len(column) >= _MIN_COUNTER_ROWS:
        steps = np.diff(np.nan_to_num(column.to_numpy(float, na_value=np.nan), posinf=0, neginf=0))
        return bool((steps > 0).all() and np.isclose(steps, np.median(steps), rtol=1e-3).mean() > 0.5)
    return False


def _are_date_numbers(name: str, values: np.ndarray) -> bool:
    """Return whether the values confirm a column name that ends in a word for a date."""
    if len(values) == 0:
        return True
    if _CUMULATIVE_NAME.search(name) or is_named_as_rate(name):  # a running total is large and rises too
        return decode_compact_stamps(values, min_digits=8) is not None
    steps = np.diff(values)
    is_ordered = np.maximum((steps >= 0).sum(), (steps <= 0).sum()) >= _MAJORITY_FRACTION * len(steps)
    positive_values = values[values > 0]  # 0 marks a missing date
    is_large = (positive_values >= _MIN_DATE_NUMBER).sum() >= _MAJORITY_FRACTION * max(len(positive_values), 1)
    return bool(is_ordered or is_large or (name.isalpha() and _are_integers(values)))


def _is_distributed_like_counts(values: np.ndarray) -> bool:
    """Counts have a unimodal histogram with a thin upper tail. The frequencies of codes have no such order."""
    levels, frequencies = np.unique(values, return_counts=True)
    if len(levels) < _MIN_COUNT_LEVELS:
        return False
    peak_frequency = frequencies.max()
    is_unimodal = np.abs(np.diff(frequencies, prepend=0, append=0)).sum() <= 3 * peak_frequency
    has_thin_tail = frequencies[-len(levels) // 4 :].mean() <= peak_frequency / 4
    is_ranked = levels[0] > 0 and frequencies[0] == peak_frequency  # codes are often assigned by frequency
    return bool(is_unimodal and has_thin_tail and not is_ranked and levels[-1] - levels[0] < 2 * len(levels))


def _holds_identifiers(name: Hashable, column: pd.Series) -> bool:
    if is_named_as_identifier(name):
        finite_values = _get_finite_values(column)
        return _are_integers(finite_values) and not _is_distributed_like_counts(finite_values)
    values = column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "iu" and 2 * (values >= MAX_EXACT_INTEGER).sum() > column.count():
        return True  # no instrument measures 16 digits
    if len(values) < _MIN_COUNTER_ROWS or not values[0].is_integer():
        return False
    if _SERIAL_NAME.search(str(name)) and name != "NO":  # nitric oxide
        return _are_integers(values) and column.is_unique
    return bool(values[-1] - values[0] == len(values) - 1 and (values[1:] == values[:-1] + 1).all())


def _are_integers(values: np.ndarray) -> bool:
    return bool((np.floor(values) == values).all())


def _get_finite_values(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float, na_value=np.nan)
    return values[np.isfinite(values)]


def _compute_distinct_fraction(column: pd.Series) -> float:
    if column.dtype.kind == "M" and (column.array[1:] > column.array[:-1]).all() and column.notna().all():
        return 1.0  # rising times need no hash table
    return column.nunique() / len(column)
