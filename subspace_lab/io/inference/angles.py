"""Recognises angles from a column's unit, CF standard name or title, and checks them against its values."""

import re
from collections.abc import Hashable
from math import tau

import numpy as np

from ...data.missing_values import mask_missing_values
from ...data.sentinel_inference import infer_sentinels
from ...data.table import Table
from .variables import split_words

_HEAD_ROW_COUNT = 100_000  # these rows decide, whatever the chunks
_OUTSIDE_FRACTION = 0.02  # of the values, which may be errors outside the circle
_CIRCLE_TOLERANCE = 1e-3  # of a period, for rounded limits such as 6.284
_MIN_SPAN_WITHOUT_UNIT = 0.5  # of a period
_MIN_SPAN_WITHOUT_TITLE = 0.95
_UNIT_PERIODS = {
    re.compile(r"(°|º|deg|degs|(arc_?|angular_)?degrees?)([ _]?(t|true|magnetic|e|east))?", re.I): 360.0,
    re.compile(r"rad|radians?", re.I): tau,
}
_BRACKETED_UNIT = re.compile(r"[(\[]\s*([^()\[\]=]+?)\s*[)\]]\s*$")
_DIRECTION_WORDS = {"direction", "azimuth", "wdir", "winddir", "winddirection"}
# These also name machine parts and the like, as in bearing_load, so they count only as the last word.
_FINAL_DIRECTION_WORDS = {"dir", "wd", "heading", "hdg", "bearing", "course", "yaw"}
_QUALIFIER_WORDS = {"mean", "avg", "vec", "true", "mag", "magnetic", "angle", "m", "deg", "degrees", "rad", "radians"}
_NON_CIRCULAR_WORDS = {
    "t", "temp", "temperature", "tmp", "dewpoint", "celsius", "fahrenheit", "lat", "latitude", "slope", "tilt",
    "inclination", "zenith", "elevation", "std", "stdev", "stddev", "sd", "sigma", "deviation", "variance", "spread",
    "error", "uncertainty", "speed", "rate", "count",
}  # fmt: skip


def infer_periods(table: Table) -> dict[Hashable, float]:
    """Return the full circle of each attribute that is an angle."""
    candidates = {
        column_index: evidence
        for column_index, name in enumerate(table.columns)
        if name not in table.categories and (evidence := _read_metadata(name, table)) is not None
    }
    if not candidates:
        return {}
    head_values = np.asarray(table.values[:_HEAD_ROW_COUNT, list(candidates)])
    head_values = mask_missing_values(head_values, infer_sentinels(head_values))
    periods = {}
    for (column_index, (possible_periods, min_span)), values in zip(candidates.items(), head_values.T, strict=True):
        for period in possible_periods:
            if _fits_circle(values[~np.isnan(values)].astype(float), period, min_span):
                periods[table.columns[column_index]] = period
    return periods


def _read_metadata(name: Hashable, table: Table) -> tuple[list[float], float] | None:
    """Return the periods that the metadata allows, and the fraction of the circle that the values must span."""
    if not isinstance(name, str):
        return None
    bracketed_unit = _BRACKETED_UNIT.search(name)
    title_words = split_words(re.sub(r"[(\[].*", "", name))
    unit = table.units.get(name) or (bracketed_unit[1] if bracketed_unit else "")
    if not unit and len(title_words) > 1 and title_words[-1] in ("deg", "degrees", "rad", "radians"):
        unit = title_words[-1]
    unit_periods = [period for pattern, period in _UNIT_PERIODS.items() if pattern.fullmatch(unit.strip())]
    word_lists = [title_words, split_words(table.descriptions.get(name, ""))]
    if any(_NON_CIRCULAR_WORDS.intersection(words) for words in word_lists):
        return None
    is_direction = any(map(_is_direction_title, word_lists))
    if unit_periods:
        return unit_periods, 0.0 if is_direction else _MIN_SPAN_WITHOUT_TITLE
    has_other_unit = bool(unit) and not unit[0].isdigit()  # "(10 m)" is a height
    return ([360.0, tau], _MIN_SPAN_WITHOUT_UNIT) if is_direction and not has_other_unit else None


def _is_direction_title(words: list[str]) -> bool:
    main_words = [word for word in words if word not in _QUALIFIER_WORDS and not word.isdigit()]
    return bool(_DIRECTION_WORDS.intersection(words) or _FINAL_DIRECTION_WORDS.intersection(main_words[-1:]))


def _fits_circle(values: np.ndarray, period: float, min_span: float) -> bool:
    """Return whether the values lie on a circle that starts at 0 or is centred on it, and span enough of it."""
    if len(values) == 0:
        return min_span == 0
    if period == tau and (values % 1 == 0).all():  # codes, such as 1 to 6
        return False
    for center in (period / 2, 0):
        inside_values = values[np.abs(values - center) <= period * (0.5 + _CIRCLE_TOLERANCE)]
        if len(inside_values) >= (1 - _OUTSIDE_FRACTION) * len(values) and np.ptp(inside_values) >= min_span * period:
            return True
    return False
