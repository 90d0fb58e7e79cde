"""Builds timestamps from numbers: calendar fields, and compact stamps such as 202401311200."""

from collections.abc import Mapping

import numpy as np

MIN_YEAR, MAX_YEAR = 1800, 2200  # of compact stamps, where the range is evidence that a number is a date
SECONDS_PER_FIELD = {"hour": 3600, "minute": 60, "second": 1}
FIELD_RANGES = {
    "year": (1, 9999),
    "month": (1, 12),
    "day": (1, 31),
    "day_of_year": (1, 366.99999),
    "hour": (0, 24),  # loggers that count hours from 1 write 24 for the next day's midnight
    "minute": (0, 59.99999),
    "second": (0, 60.99999),
}
_TWO_DIGIT_YEAR_PIVOT = 70
_FIELDS_AFTER_YEAR = ("month", "day", "hour", "minute", "second")
# By digit count: the fields after the four-digit year, each with its width.
_STAMP_FORMATS = {
    7: {"day_of_year": 3},
    **{4 + 2 * count: dict.fromkeys(_FIELDS_AFTER_YEAR[:count], 2) for count in range(1, 6)},
}


def expand_two_digit_years(years: np.ndarray) -> np.ndarray:
    """Map 0 to 69 to 2000 to 2069, and 70 to 99 to 1970 to 1999. Other values are unchanged."""
    century = np.where(years < _TWO_DIGIT_YEAR_PIVOT, 2000, 1900)
    return np.where((years >= 0) & (years < 100), years + century, years)


def is_in_field_range(field: str, values: np.ndarray) -> np.ndarray:
    """Return a mask of the values that the calendar field `field` can take."""
    minimum, maximum = FIELD_RANGES[field]
    valid_mask = (values >= minimum) & (values <= maximum)
    if field in ("year", "month", "day"):
        valid_mask &= np.floor(values) == values
    return valid_mask


def compose_timestamps(fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """Combine float arrays, keyed as in `FIELD_RANGES`, into datetime64 values; NaT where a row is invalid.

    `fields` must contain "year".
    """
    valid_mask = np.logical_and.reduce([is_in_field_range(field, values) for field, values in fields.items()])
    fields = {field: np.where(valid_mask, values, 1) for field, values in fields.items()}
    month_count = (fields["year"] - 1970) * 12 + fields.get("month", 1) - 1
    months = month_count.astype(np.int64).astype("datetime64[M]")
    day_offsets = fields.get("day", fields.get("day_of_year", np.ones(len(months)))) - 1
    days = months.astype("datetime64[D]") + day_offsets.astype(np.int64).astype("timedelta64[D]")
    period = "datetime64[M]" if "day" in fields else "datetime64[Y]"
    valid_mask &= days.astype(period) == months.astype(period)  # 30 February would overflow into March
    timestamps = days + convert_seconds(day_offsets % 1 * 86_400 + sum_clock_seconds(fields))
    timestamps[~valid_mask] = np.datetime64("NaT", "us")
    return timestamps


def sum_clock_seconds(fields: Mapping[str, np.ndarray]) -> np.ndarray | int:
    """Return the seconds since midnight from the hour, minute and second in `fields`."""
    return sum(fields[field] * seconds for field, seconds in SECONDS_PER_FIELD.items() if field in fields)


def convert_seconds(seconds: np.ndarray) -> np.ndarray:
    """Convert seconds to timedelta64 values; NaT for NaN."""
    return np.rint(seconds * 1e6).astype("timedelta64[us]")


def decode_compact_stamps(values: np.ndarray, min_digits: int = 6, two_digit_year: bool = False) -> np.ndarray | None:
    """Decode numbers of the form YYYYMM[DD[hh[mm[ss]]]] or YYYYDDD; None unless every positive value is one.

    NaN, 0 and negative sentinels give NaT. With `two_digit_year`, the form is YYMMDD.
    """
    present_mask = values > 0
    largest = values.max(initial=0, where=present_mask)
    if not 0 < largest < 1e14:
        return None
    digit_count = 8 if two_digit_year else len(str(int(largest)))
    if digit_count < min_digits or digit_count not in _STAMP_FORMATS:
        return None
    remainder, fields = np.where(present_mask, values, np.nan), {}
    if (remainder % 1 > 0).any():
        return None
    for field, width in reversed(_STAMP_FORMATS[digit_count].items()):
        remainder, fields[field] = np.divmod(remainder, 10**width)
    years = expand_two_digit_years(remainder) if two_digit_year else remainder
    if ((years < MIN_YEAR) | (years > MAX_YEAR)).any():
        return None
    timestamps = compose_timestamps(fields | {"year": years})
    return None if np.isnat(timestamps[present_mask]).any() else timestamps
