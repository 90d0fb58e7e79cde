"""Parses durations, such as lap times, as measurements in seconds."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..read_options import ReadOptions
from ..records import Records
from .numbers import mask_missing_words, match_pattern

_DURATION = (
    r"^(?P<sign>-?)(?P<first>[0-9]+):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?:[.,](?P<fraction>[0-9]+))?$"
)
_NOT_TIME_OF_DAY = r"^(2[5-9]|[3-9][0-9]|[0-9]{3,}):|^[0-9]+:[0-9]+[.,]|^-[0-9]+:[0-9]+:"
_DURATION_NAME = re.compile(r"(^|[\W_])(lap|laptime|split|pace|duration|elapsed)($|[\W_0-9])", re.I)
_MIN_RISES_PER_FALL = 4


def parse_durations(
    name: Hashable, column: pd.Series | pa.Array, records: Records, options: ReadOptions, is_required: bool
) -> np.ndarray | None:
    """Return the seconds of timedeltas or text cells. Unless `is_required`, a time axis or a time of day gives None."""
    if isinstance(column, pd.Series):
        seconds = column.dt.total_seconds().to_numpy()
    else:
        cells = mask_missing_words(column, options)
        if not _holds_durations(name, cells.drop_null(), is_required):
            return None
        seconds = compute_seconds(cells)
    if not is_required and _is_time_axis(seconds):
        return None
    if not isinstance(column, pd.Series):
        records.notes.append(f"{name!r} is read as durations in seconds, spelled m:ss or h:mm:ss.")
    records.units[name] = "s"
    return seconds


def compute_seconds(cells: pa.Array) -> np.ndarray:
    """Convert m:ss or h:mm:ss, with an optional sign and fraction. Any other cell gives NaN."""
    sign, *digit_groups = pc.extract_regex(cells, _DURATION).flatten()
    digit_groups[-1] = pc.utf8_replace_slice(digit_groups[-1], 0, 0, "0.")
    first, second, third, fraction = (
        pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.float64()).to_numpy(zero_copy_only=False)
        for digits in digit_groups
    )
    leading_total = 60 * first + second
    magnitudes = np.where(np.isnan(third), leading_total, 60 * leading_total + third) + fraction
    return np.where(match_pattern(sign, "-"), -magnitudes, magnitudes)


def _holds_durations(name: Hashable, present_cells: pa.Array, is_required: bool) -> bool:
    if not match_pattern(present_cells[:1], _DURATION).any() or not match_pattern(present_cells, _DURATION).all():
        return False
    return bool(is_required or _DURATION_NAME.search(str(name)) or match_pattern(present_cells, _NOT_TIME_OF_DAY).any())


def _is_time_axis(seconds: np.ndarray) -> bool:
    """A time axis rises, but may restart for each of several series."""
    steps = np.diff(seconds[np.isfinite(seconds)])
    return bool((steps > 0).sum() >= _MIN_RISES_PER_FALL * (steps < 0).sum())
