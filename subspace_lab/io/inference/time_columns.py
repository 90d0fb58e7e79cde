"""Finds times that a table stores as numbers or across several columns, and converts them to timestamps."""

import calendar
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.timestamps import (
    compose_timestamps,
    convert_seconds,
    decode_compact_stamps,
    expand_two_digit_years,
    is_in_field_range,
    sum_clock_seconds,
)
from ...errors import InputError
from ...formatting import format_name_list
from .dates import parse_clock_seconds
from .labels import is_mostly_ordered, is_named_as_identifier, is_named_as_rate

type Columns = Mapping[Hashable, pd.Series]

# Matched against a name in lower case, without punctuation and without a unit or time zone.
_FIELD_NAMES = {
    "year": re.compile(r"year|yr|yy|yyyy|jahr"),
    "month": re.compile(r"month|mon|mo|mnth|mm|monat"),
    "day": re.compile(r"day|dd|dy|da|tag|dayofmonth"),
    "day_of_year": re.compile(r"doy|dayofyear|yday|yearday|jday|julianday|day"),
    "hour": re.compile(r"hour|hr|hh|stunde|hourofday|hourending"),
    "clock": re.compile(r"hhmm(ss)?|hrmn|hrmin|hourmin(ute)?|hour|time|uhrzeit"),
    "minute": re.compile(r"minute|min|mn|mi|mm"),
    "second": re.compile(r"second|sec|ss"),
}
_NAME_DECORATION = re.compile(r"[(\[].*|[\W_](utc|gmt|lst|local)$|[\W_]")
_AMBIGUOUS_FIELD_NAMES = {"mm", "min", "mn", "mi", "ss", "sec"}  # also millimetres, a minimum, manganese, ...
_CLOCK_NAME = re.compile(r"time|zeit|hour|heure|hora|ora\b|utc|hh:?mm", re.I)
_STAMP_NAME = re.compile(r"date|datum|time|stamp|zeit|yymm|yyddd|(^|[\W_])(day|month|period|dt|ts|ymd)$", re.I)
_MONTH_NUMBERS = {
    name.lower(): number for names in (calendar.month_abbr, calendar.month_name) for number, name in enumerate(names)
}
_JOINED_NAMES = ("date", "time", "datetime")
_MIN_VALID_FRACTION = 0.9
_MIN_UNNAMED_STAMPS = 10  # distinct valid dates that identify a column of stamps under any name
_MIN_DAILY_ROWS = 10  # fewer rows may have distinct dates by chance
_SMALLEST_STAMP = 18_000_101


@dataclass(frozen=True)
class TimeColumn:
    """A time derived from a table's columns."""

    name: Hashable
    sources: dict[str, Hashable]  # the column of each field: "date", "clock" or a key of `FIELD_RANGES`
    values: pd.Series


def infer_time_columns(
    columns: Columns, candidate_names: Sequence[Hashable], label_names: Sequence[Hashable] = ()
) -> list[TimeColumn]:
    """Derive times from the compact stamps and the calendar fields among `candidate_names`. `columns` is unchanged.

    Of `label_names`, only compact stamps that are named as dates are converted.
    """
    stamp_labels = [name for name in label_names if name in columns and _STAMP_NAME.search(str(name))]
    time_columns = {
        name: TimeColumn(name, {"date": name}, dates)
        for name in (*candidate_names, *stamp_labels)
        if (dates := _decode_stamp_column(name, columns[name])) is not None
    }
    converted = {**columns, **{name: time_column.values for name, time_column in time_columns.items()}}
    sources = _match_fields(converted, [name for name in candidate_names if name not in time_columns])
    if sources and (values := build_times(columns, sources)) is not None:
        name = _choose_name(columns, sources)
        time_columns[name] = TimeColumn(name, sources, values)
    return list(time_columns.values())


def join_named_time(columns: Columns, names: Sequence[Hashable]) -> TimeColumn:
    """Derive the time from the columns that `time=` names, by their names or else by their order."""
    for sources in (_match_fields(columns, names, required=True), *_list_positional_sources(columns, names)):
        if set(sources.values()) == set(names) and (values := build_times(columns, sources)) is not None:
            return TimeColumn(_choose_name(columns, sources), sources, values)
    if len(names) == 1 and (
        columns[names[0]].dtype.kind in "iufm" or isinstance(columns[names[0]].dtype, pd.PeriodDtype)
    ):
        return TimeColumn(names[0], {}, columns[names[0]])
    raise InputError(
        f"time: {format_name_list(names)} cannot be read as a time. Name a column of dates or numbers, or the parts "
        "of a date from the year down to the second. For dates such as 01/02/03, set the reading option dayfirst."
    )


def build_times(columns: Columns, sources: Mapping[str, Hashable]) -> pd.Series | None:
    """Combine the `sources` into timestamps, or into durations if there is no year. None if too many are invalid."""
    fields: dict[str, np.ndarray] = {}
    for field, name in sources.items():
        if field != "date":
            if (decoded := _decode_field(field, columns[name])) is None:
                return None
            fields |= decoded
    if "date" in sources:
        dates = _convert_to_dates(sources["date"], columns[sources["date"]])
        if dates is None or not fields:
            return dates
        times = dates + convert_seconds(np.asarray(sum_clock_seconds(fields)))
    elif "year" in fields:
        times = pd.Series(compose_timestamps(fields))
    else:
        days = _count_elapsed_days(fields["day_of_year"]) if "day_of_year" in fields else 0
        times = pd.Series(convert_seconds(np.asarray(days * 86_400 + sum_clock_seconds(fields))))
    return times if times.notna().mean() >= _MIN_VALID_FRACTION else None


def _choose_name(columns: Columns, sources: Mapping[str, Hashable]) -> Hashable:
    if "date" in sources or len(sources) == 1:
        return next(iter(sources.values()))
    unused_names = (name for name in _JOINED_NAMES if name not in columns)
    return next(unused_names, "-".join(map(str, sources.values())))


def _list_positional_sources(columns: Columns, names: Sequence[Hashable]) -> list[dict[str, Hashable]]:
    if len(names) == 1:
        is_text = columns[names[0]].dtype.kind == "O"
        return [{field: names[0]} for field in (("date", "clock") if is_text else ("date",))]
    field_orders = [
        (*date_fields, *clock_fields)
        for date_fields in (("date",), ("year", "month", "day"), ("year", "day_of_year"))
        for clock_fields in (("hour", "minute", "second"), ("clock",))
    ]
    return [dict(zip(fields, names, strict=False)) for fields in field_orders]


def _match_fields(columns: Columns, names: Sequence[Hashable], required: bool = False) -> dict[str, Hashable]:
    """Assign columns to calendar fields by name and range; empty unless they make up a time.

    With `required`, the user has named the columns, so their names and values need no further evidence.
    """
    plain_names = {name: _NAME_DECORATION.sub("", str(name).lower()) for name in names}
    sources: dict[str, Hashable] = {}

    def follows_previous_field(name: Hashable) -> bool:
        column_names = list(columns)
        return bool(sources) and column_names.index(name) - 1 == column_names.index(list(sources.values())[-1])

    def assign_field(field: str) -> bool:
        for name, plain_name in plain_names.items():
            is_text_clock = field == "clock" and columns[name].dtype.kind == "O" and _CLOCK_NAME.search(str(name))
            if name in sources.values() or not (is_text_clock or _FIELD_NAMES[field].fullmatch(plain_name)):
                continue
            is_ambiguous = plain_name in _AMBIGUOUS_FIELD_NAMES and field != "month"
            if is_ambiguous and not required and not follows_previous_field(name):
                continue
            if _decode_field(field, columns[name]) is None:
                continue
            dates = columns[sources["date"]] if "date" in sources else None
            if required or _is_plausible(field, columns[name], plain_name, dates):
                sources[field] = name
                return True
        return False

    has_year = assign_field("year")
    has_day = has_year and assign_field("month") and assign_field("day")
    if not has_day:
        monthly_sources = dict(sources)
        sources.pop("month", None)
        date_names = [name for name, column in columns.items() if column.dtype.kind == "M"]
        if required:
            date_names = [name for name in date_names if name in names]
        if len(date_names) == 1 and _has_whole_days(columns[date_names[0]]):
            sources = {"date": date_names[0]}
        elif date_names and not required:
            return {}
        elif not assign_field("day_of_year"):
            is_monthly = "month" in monthly_sources and (required or _is_ordered(columns, monthly_sources))
            return monthly_sources if is_monthly else {}
        elif not required and not _is_day_of_year(columns, sources, plain_names[sources["day_of_year"]]):
            return {}
    if assign_field("hour"):
        if assign_field("minute"):
            assign_field("second")
    else:
        assign_field("clock")
    return {} if list(sources) == ["date"] else sources


def _is_day_of_year(columns: Columns, sources: Mapping[str, Hashable], plain_name: str) -> bool:
    """A year and an explicit name are evidence enough. Otherwise the rows must be in order of time."""
    if "year" in sources and plain_name != "day":
        return True
    return ("year" in sources or plain_name != "day") and _is_ordered(columns, sources)


def _is_ordered(columns: Columns, sources: Mapping[str, Hashable]) -> bool:
    if "year" not in sources:
        return is_mostly_ordered(_count_elapsed_days(_convert_to_floats(columns[sources["day_of_year"]])))
    times = build_times(columns, sources)
    return times is not None and is_mostly_ordered((times - times.min()).dt.total_seconds().to_numpy())


def _is_plausible(field: str, column: pd.Series, plain_name: str, dates: pd.Series | None) -> bool:
    """Reject measurements that share a name with a clock field, such as a race's "time" or a "min" temperature."""
    if field not in ("hour", "clock", "minute") or column.dtype.kind == "O":
        return True
    values = _convert_to_floats(column)
    if field == "clock":
        return bool(np.nanmax(values) >= 100) and is_mostly_ordered(values)
    if field == "hour" and dates is not None:
        is_daily_measurement = len(dates) >= _MIN_DAILY_ROWS and dates.is_unique and column.nunique() > 2
        if is_daily_measurement or (plain_name == "hr" and np.nanmax(values) < 12):  # hours worked; home runs
            return False
    resolution = 1 / 12 if field == "hour" else 1
    steps = values[~np.isnan(values)] / resolution
    return bool(np.allclose(steps, np.rint(steps), rtol=0, atol=0.05))


def _has_whole_days(dates: pd.Series) -> bool:
    dates = dates.dropna()
    return bool((dates.dt.normalize() == dates).all())


def _decode_field(field: str, column: pd.Series) -> dict[str, np.ndarray] | None:
    """Return the column's values by calendar field, NaN where invalid; None if too many are invalid."""
    if field == "clock" and column.dtype.kind in "mO":
        is_duration = column.dtype.kind == "m"
        seconds = column.dt.total_seconds().to_numpy() if is_duration else parse_clock_seconds(column)
        if seconds is not None:
            return {"hour": seconds // 3600, "minute": seconds // 60 % 60, "second": seconds % 60}
    values = _convert_to_floats(column)
    if field == "month" and column.dtype.kind == "O" and np.isnan(values).all():
        values = column.astype("string").str.lower().map(_MONTH_NUMBERS).to_numpy(float, na_value=np.nan)
    if field == "year":
        values = expand_two_digit_years(values)
    if field != "clock":
        fields = {field: values}
    elif np.nanmax(values, initial=0) > 2400:
        fields = {"hour": values // 10_000, "minute": values // 100 % 100, "second": values % 100}
    else:
        fields = {"hour": values // 100, "minute": values % 100}
    valid_mask = np.logical_and.reduce([is_in_field_range(*item) for item in fields.items()])
    # Only missing values and negative sentinels may be invalid: 1300 is no hour, and 45 no day of the month.
    if valid_mask.mean() < _MIN_VALID_FRACTION or (values[~valid_mask] > 0).any():
        return None
    return {name: np.where(valid_mask, field_values, np.nan) for name, field_values in fields.items()}


def _convert_to_floats(column: pd.Series) -> np.ndarray:
    """Digits with leading zeros, such as 0030, arrive as text."""
    if column.dtype.kind == "O":
        column = pd.to_numeric(column.astype("string"), errors="coerce")
    if column.dtype.kind not in "iuf":
        return np.full(len(column), np.nan)
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values)


def _count_elapsed_days(days_of_year: np.ndarray) -> np.ndarray:
    """Return the days since 1 January of the first year. A drop from December to January starts a new year."""
    filled = pd.Series(days_of_year).ffill().to_numpy()
    year_ends = np.diff(filled) < -350
    year_lengths = np.where(year_ends, np.maximum(np.floor(filled[:-1]), 365), 0)
    return days_of_year - 1 + np.r_[0, np.cumsum(year_lengths)]


def _convert_to_dates(name: Hashable, column: pd.Series) -> pd.Series | None:
    if column.dtype.kind == "M":
        return column
    values = _convert_to_floats(column)
    timestamps = None if re.search(r"(?i)(?<!y)yymmdd", str(name)) else decode_compact_stamps(values)
    if timestamps is None and _STAMP_NAME.search(str(name)) and 10_000 < np.nanmax(values, initial=0) < 1e6:
        timestamps = _decode_short_stamps(name, values)
    return None if timestamps is None else pd.Series(timestamps)


def _decode_short_stamps(name: Hashable, values: np.ndarray) -> np.ndarray | None:
    """Decode YYMMDD where the name says so, or where the dates rise across a month's end (DDMMYY would not)."""
    timestamps = decode_compact_stamps(values, two_digit_year=True)
    if timestamps is None or "yymmdd" in str(name).lower():
        return timestamps
    spans_months = len(np.unique(timestamps.astype("datetime64[M]"))) > 1 and len(np.unique(values % 100)) > 12
    return timestamps if spans_months and is_mostly_ordered(values) else None


def _decode_stamp_column(name: Hashable, column: pd.Series) -> pd.Series | None:
    if column.dtype.kind not in "iuf" or column.empty:
        return None
    is_named_as_stamp = bool(_STAMP_NAME.search(str(name)))
    if not is_named_as_stamp:
        first_value = column.array[0]
        if pd.isna(first_value) or first_value < _SMALLEST_STAMP:
            return None
    if is_named_as_identifier(name) or is_named_as_rate(name):
        return None
    dates = _convert_to_dates(name, column)
    if dates is None or is_named_as_stamp:
        return dates
    # Serial numbers such as 20240101 to 20240128 are valid dates too, but they count up by one.
    distinct_values = np.unique(column.dropna())
    return dates if len(distinct_values) >= _MIN_UNNAMED_STAMPS and np.diff(distinct_values).max() > 1 else None
