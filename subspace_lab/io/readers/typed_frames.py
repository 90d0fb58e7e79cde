"""Turns the text of a file into a typed DataFrame with all its columns."""

import numpy as np
import pandas as pd

from ...data.levels import encode_levels
from ...data.table import Table
from ..adapters.frames import plan_columns
from ..column_roles import ColumnRoles
from ..inference.labels import MAX_EXACT_INTEGER
from ..read_options import ReadOptions
from ..records import Records


def build_typed_frame(records: Records, table: Table, roles: ColumnRoles, reading: ReadOptions) -> pd.DataFrame:
    """Return the rows of `table`, which was loaded from `records`, with the types that loading inferred."""
    row_count = len(table.values)
    if len(records.frame) == row_count + 1 and records.lines is not None:  # a row of totals
        records.frame, records.lines = records.frame[:row_count], records.lines[:row_count]
    columns, _ = plan_columns(records, roles, reading)
    typed_columns = {}
    for name, raw_column in records.frame.reset_index(drop=True).items():
        column = _restore_integers(columns[name], raw_column)
        if name in table.categories and column.dtype.kind != "O":
            levels = table.categories[name]
            if not np.array_equal(encode_levels(column, levels), encode_levels(raw_column, levels), equal_nan=True):
                column = raw_column.astype("string")  # codes such as 007
        typed_columns[name] = column
    return pd.DataFrame(typed_columns)


def _restore_integers(column: pd.Series, raw_column: pd.Series) -> pd.Series:
    """Type inference reads all numbers and booleans as floats."""
    if column.dtype.kind != "f":
        return column
    present_values = column.dropna()
    if present_values.empty or not ((present_values % 1 == 0) & (present_values.abs() < MAX_EXACT_INTEGER)).all():
        return column
    is_boolean = str(raw_column[present_values.index[0]]).strip().lower() in ("true", "false")
    return column.astype("boolean" if is_boolean else "Int64")
