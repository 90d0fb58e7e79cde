"""Parses text columns of dates, with or without a time of day."""

from collections.abc import Hashable
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..read_options import ReadOptions
from ..records import Records
from .numbers import mask_missing_words, match_pattern

CLOCK_PATTERN = r"\d{1,2}[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
_TIME = rf"(?:(?:T|,? +){CLOCK_PATTERN}(?:{_ZONE})?)?"
_YEAR_FIRST = rf"^\d{{4}}(?:[-/.]\d\d?[-/.]\d\d?{_TIME}|-(?:0\d|1[012]))$"
_YEAR_LAST_OR_SHORT = (
    rf"^(?P<first>\d\d?)(?P<separator>[-/. ])(?P<second>\d\d?)[-/. ](?P<third>\d{{4}}|\d\d)(?P<time>{_TIME})$"
)
_MONTH_NAMED = rf"^(?:\d\d?[-./ ]*[A-Za-z]{{3,9}}[-,./ ]*|[A-Za-z]{{3,9}}\.? \d\d?[-,. ]+)(?:\d\d|\d{{4}}){_TIME}$"
# Year first, with other separators or none: 20240131T1200, 2024-01-31_12-00-00, 2024 1 31 12:00.
_COMPACT = (
    r"^(?P<year>(?:1[89]|2[01])\d\d)(?P<month_day>\d{4}|[-/._ ]\d\d?[-/._ ]\d\d?)"
    r"(?:[-T_ :] *(?P<hour>\d\d?)(?:[-:._ ]?(?P<minute>\d\d)(?:[-:._ ]?(?P<second>\d\d(?:\.\d+)?))?)?"
    rf"(?P<zone>{_ZONE})?)?$"
)
_NONZERO_OFFSET = r"(?::\d\d|T\d{4,6})(?:[.,]\d+)? ?[-+]0*:?0*[1-9]"
_NOT_A_DATE = r"^(?:\d+|\d\d? \d\d? \d\d)$"  # numbers, and codes such as 12 03 11
_MIN_MATCH_FRACTION = 0.9  # above this, the cells that are no dates get a note

_MIN_DISTINCT_DATES = 6  # fewer can be ordered or evenly spaced by chance
_MIN_UNORDERED_DATES = 20
_MAX_REVERSAL_FRACTION = 0.1  # several series, one after another, are still ordered
_MAX_SPARSITY = 5  # an even series may omit nights and weekends
_MIN_SPAN_RATIO = 5


class _Regularity(NamedTuple):
    """How closely one interpretation of a date column resembles an even, ordered series."""

    reversal_count: int  # steps against the prevailing direction
    is_ordered: bool
    sparsity: float  # the mean interval between distinct dates over the median interval; 1 for even steps
    interval_ratio: float  # the longest interval over the shortest
    span: float
    distinct_count: int


def parse_dates(name: Hashable, cells: pa.Array, records: Records, reading: ReadOptions) -> pd.DatetimeIndex | None:
    """Return the dates in `cells`, or None if they are no dates or the order of day, month and year is ambiguous."""
    cells = mask_missing_words(cells, reading)
    present_cells = cells.drop_null()
    patterns = (_YEAR_FIRST, _YEAR_LAST_OR_SHORT, _MONTH_NAMED, _COMPACT)
    pattern = next((pattern for pattern in patterns if match_pattern(present_cells[:1], pattern).any()), None)
    if pattern is None or match_pattern(present_cells[:1], _NOT_A_DATE).any():
        return None
    match_mask = match_pattern(present_cells, pattern)
    if not match_mask.all():
        if match_mask.mean() > _MIN_MATCH_FRACTION:
            invalid_cell = present_cells[int(match_mask.argmin())].as_py()
            records.notes.append(f"{name!r} stays text, since {invalid_cell[:40]!r} is not a date like its others.")
        return None
    if pattern == _YEAR_LAST_OR_SHORT:
        dates = _parse_ambiguous_dates(name, cells, records, reading.dayfirst)
    else:
        dates = _parse_text(_format_as_iso(cells) if pattern == _COMPACT else _convert_to_series(cells))
    if dates is not None and match_pattern(present_cells, _NONZERO_OFFSET).any():
        records.notes.append(f"The times in {name!r} are converted to UTC.")
    return dates


def parse_clock_seconds(column: pd.Series) -> np.ndarray | None:
    """Return the seconds since midnight of text such as 13:05 or 1:05 PM; None if any cell is something else."""
    text = column.astype("string")
    if not text.notna().any() or not text.dropna().str.fullmatch(CLOCK_PATTERN).all():
        return None
    timestamps = _parse_text("2000-01-01 " + text)
    return None if timestamps is None else (timestamps - pd.Timestamp("2000-01-01")).total_seconds().to_numpy()


def parse_plain_iso(cells: pa.Array) -> pd.DatetimeIndex | None:
    """The fast path, for ISO 8601 without a zone in every cell."""
    if match_pattern(cells[:1], r"^\d{4}-\d\d-\d\d($|[T ]\d\d:)").any():
        with suppress(pa.ArrowInvalid):
            return pd.DatetimeIndex(cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    return None


def _parse_ambiguous_dates(
    name: Hashable, cells: pa.Array, records: Records, dayfirst: bool | None
) -> pd.DatetimeIndex | None:
    """Parse dates whose first field may be the day, the month or a two-digit year."""
    fields = pc.extract_regex(cells, _YEAR_LAST_OR_SHORT).flatten()
    first, separator, second, third, time = map(_convert_to_series, fields)
    may_start_with_year = (first.dropna().str.len() == 2).all() and (third.dropna().str.len() == 2).all()
    first, second = first.str.pad(2, fillchar="0"), second.str.pad(2, fillchar="0")
    field_orders = {}  # each as year, month, day
    if dayfirst is not False:
        field_orders["day"] = (third, second, first)
    if dayfirst is False or (dayfirst is None and not (separator.dropna() == ".").all()):
        field_orders["month"] = (third, first, second)
    if may_start_with_year and not dayfirst:
        field_orders["year"] = (first, second, third)

    candidates: dict[str, pd.DatetimeIndex] = {}
    for leading_field, (year, month, day) in field_orders.items():
        if month.max() <= "12" and day.max() <= "31":
            dates = _parse_text(_add_century(year) + "-" + month + "-" + day + time)
            if dates is not None and not any(dates.equals(other) for other in candidates.values()):
                candidates[leading_field] = dates
    if len(candidates) <= 1:
        return next(iter(candidates.values()), None)
    if (leading := _select_most_regular(candidates)) is not None:
        return candidates[leading]
    if dayfirst is False:
        return candidates["month"]
    records.notes.append(
        f"{name!r} stays text, since {cells.drop_null()[0].as_py()!r} may have the {' or the '.join(candidates)} "
        "first. Set the reading option dayfirst to true if the day comes first, and otherwise to false."
    )
    return None


def _add_century(years: pd.Series) -> pd.Series:
    return years.str.replace(r"^([0-6]\d)$", r"20\1", regex=True).str.replace(r"^(\d\d)$", r"19\1", regex=True)


def _select_most_regular(candidates: dict[str, pd.DatetimeIndex]) -> str | None:
    """Return the key of the interpretation that is clearly more regular than every other, if there is one."""
    regularities = {key: _measure_regularity(dates) for key, dates in candidates.items()}
    winners = set(candidates)
    for key, other_key in permutations(candidates, 2):
        if not _is_more_regular(regularities[key], regularities[other_key]):
            winners.discard(key)
    return winners.pop() if len(winners) == 1 else None


def _measure_regularity(dates: pd.DatetimeIndex) -> _Regularity:
    seconds = (dates.dropna() - dates.min()).total_seconds().to_numpy()
    steps, intervals = np.diff(seconds), np.diff(np.unique(seconds))
    reversal_count = int(min((steps < 0).sum(), (steps > 0).sum()))
    return _Regularity(
        reversal_count=reversal_count,
        is_ordered=bool(reversal_count <= _MAX_REVERSAL_FRACTION * np.count_nonzero(steps)),
        sparsity=float(intervals.mean() / np.median(intervals)) if len(intervals) else 1.0,
        interval_ratio=float(intervals.max() / intervals.min()) if len(intervals) else 1.0,
        span=float(seconds.max()),
        distinct_count=len(intervals) + 1,
    )


def _is_more_regular(candidate: _Regularity, other: _Regularity) -> bool:
    if candidate.distinct_count < _MIN_DISTINCT_DATES:
        return False
    if candidate.is_ordered and other.reversal_count > 2 * candidate.reversal_count:
        return other.reversal_count > 1 or candidate.sparsity <= 2 * other.sparsity
    if other.is_ordered and candidate.reversal_count > 2 * other.reversal_count:
        return False
    if candidate.interval_ratio <= _MAX_SPARSITY and other.interval_ratio > 10 * candidate.interval_ratio:
        return True
    if candidate.sparsity <= _MAX_SPARSITY and other.sparsity > 2 * candidate.sparsity:
        return True
    # Unordered dates of one year, with day and year swapped, would be the same day of the month over 30 years.
    is_unordered = not candidate.is_ordered and not other.is_ordered
    is_compact = other.span > _MIN_SPAN_RATIO * candidate.span and candidate.sparsity <= 2 * other.sparsity
    return is_unordered and is_compact and candidate.distinct_count >= _MIN_UNORDERED_DATES


def _format_as_iso(cells: pa.Array) -> pd.Series:
    """Rewrite cells that match `_COMPACT` in ISO 8601."""
    year, month_day, *clock, zone = map(_convert_to_series, pc.extract_regex(cells, _COMPACT).flatten())
    month_day = month_day.str.replace(r"^(\d\d)(\d\d)$", r"-\1-\2", regex=True).str.replace(r"\D", "-", regex=True)
    hour, minute, second = (field.str.pad(2, fillchar="0") for field in clock)
    return year + month_day + " " + hour + ":" + minute + ":" + second + zone


def _convert_to_series(cells: pa.Array) -> pd.Series:
    return pd.Series(cells, dtype=pd.StringDtype("pyarrow"))


def _parse_text(text: pd.Series) -> pd.DatetimeIndex | None:
    if (dates := parse_plain_iso(pa.array(text, pa.large_string()))) is not None:
        return dates
    # The substring tests are far cheaper than the replacements that they guard.
    if text.str.contains(".", regex=False).any():
        text = text.str.replace(r"([T ]\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3", regex=True)
        text = text.str.replace(r"([T ]\d\d?)\.(\d\d)$", r"\1:\2", regex=True)
    if text.str.contains(",", regex=False).any():
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    next_day_mask = np.zeros(len(text), bool)
    if text.str.contains("24:00", regex=False).any():
        next_day_mask = text.str.contains(r"[T ]24:00", na=False).to_numpy(bool)
        text = text.str.replace(r"([T ])24:00", r"\g<1>00:00", regex=True)
    for date_format in ("ISO8601", "mixed"):  # the first is a hundred times faster
        with suppress(ValueError, OverflowError):
            dates = pd.DatetimeIndex(pd.to_datetime(text, format=date_format, utc=True)).tz_localize(None)
            return dates + next_day_mask.astype("timedelta64[D]") if next_day_mask.any() else dates
        if text.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)", na=False).any():
            break  # the lenient parser would swap month and day in 2024-13-01
    return None
