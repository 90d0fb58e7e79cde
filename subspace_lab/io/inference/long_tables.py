"""Recognises long tables, in which one column names the quantity that another column's value measures."""

import re
from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

_VALUE_NAME = re.compile(
    r"((obs|observed|observation|data|result|measured|sample|metric|sensor)[\W_]?)?(measure[\W_]?)?"
    r"(value|val|reading|result|measurement|concentration)|_value|(mess)?wert|valeur|valor",
    re.I,
)
_PARAMETER_NAME = re.compile(
    r"_?(parameter|param|variable|var|metric|measure|measurand|quantity|pollutant|analyte|characteristic|indicator"
    r"|element|field|signal|channel)([\W_]?(name|code|id))?",
    re.I,
)
_UNIT_NAME = re.compile(r"units?|uom", re.I)
_MIN_ROWS_PER_PARAMETER = 5


def find_parameter_column(
    columns: Mapping[Hashable, pd.Series],
    attribute_names: Sequence[Hashable],
    key_names: Sequence[Hashable],
    has_time: bool,
) -> Hashable | None:
    """Return the column among `key_names` that names each row's measured quantity, or None for a wide table.

    A long table has an attribute with a generic name such as "value". The quantity is in a column with a name such
    as "parameter" or, in a time series with no other attribute, in the only column of repeated keys.
    """
    if not any(_VALUE_NAME.fullmatch(str(name)) for name in attribute_names):
        return None
    for name in key_names:
        if _PARAMETER_NAME.fullmatch(str(name)):
            return name
    if not has_time or len(attribute_names) > 1:
        return None
    repeated_keys = [
        name
        for name in key_names
        if columns[name].notna().all() and 1 < columns[name].nunique() <= len(columns[name]) / _MIN_ROWS_PER_PARAMETER
    ]
    repeated_keys = [name for name in repeated_keys if not _UNIT_NAME.fullmatch(str(name))] or repeated_keys
    return repeated_keys[0] if len(repeated_keys) == 1 else None
