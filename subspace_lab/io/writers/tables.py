"""Writing Arrow tables as CSV, TSV, Parquet or Excel."""

import codecs
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow.csv import CSVWriter, WriteOptions
lazy from pyarrow.parquet import ParquetWriter, write_table

from ...formatting import format_label
lazy from .workbooks import write_workbook

_FORMULA_PREFIX = r"^(\s*[-=+@]|[\t\r])"  # a spreadsheet evaluates such text when it opens a text file


def convert_column(values: pd.Series | pd.Index | np.ndarray) -> pa.Array:
    """Convert to numbers, booleans, dates, timestamps or text."""
    column = pd.Series(values)
    if column.dtype.kind == "M":
        cells = pa.array(column)
        if column.dt.tz is None and column.equals(column.dt.normalize()):
            return cells.cast(pa.date32())
        has_fractions = column.dt.microsecond.fillna(0).any() or column.dt.nanosecond.fillna(0).any()
        return cells if has_fractions else cells.cast(pa.timestamp("s", cells.type.tz))
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    labels = column.to_numpy(object)
    texts = [
        None if is_missing else format_label(label) for label, is_missing in zip(labels, column.isna(), strict=True)
    ]
    return pa.array(texts, pa.string())


def build_table(columns: Sequence[tuple[Hashable, pa.Array]], priority_indices: Iterable[int] = ()) -> pa.Table:
    """Build a table with unique column names. In a collision, the columns at `priority_indices` keep theirs."""
    unique_names = [str(name) for name, _ in columns]
    used_names: set[str] = set()
    for column_index in dict.fromkeys([*priority_indices, *range(len(columns))]):
        while unique_names[column_index] in used_names:
            unique_names[column_index] += " (value)"
        used_names.add(unique_names[column_index])
    return pa.table([cells for _, cells in columns], names=unique_names)


def write_tables(tables: Iterator[pa.Table], row_count: int, path: Path) -> None:
    """Concatenate one or more tables with one schema into a file, in the format of its extension."""
    first_table = next(tables)
    all_tables = chain([first_table], tables)
    if path.suffix == ".xlsx":
        write_workbook(first_table.schema, all_tables, row_count, path)
    elif path.suffix == ".parquet":
        with ParquetWriter(path, first_table.schema) as writer:
            for table in all_tables:
                writer.write_table(table)
    else:
        _write_delimited(first_table.schema, all_tables, path)


def encode_parquet(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    write_table(table, buffer)
    return buffer.getvalue().to_pybytes()


def _write_delimited(schema: pa.Schema, tables: Iterable[pa.Table], path: Path) -> None:
    options = WriteOptions(delimiter="," if path.suffix == ".csv" else "\t")
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel decodes the file in the system's code page
        with CSVWriter(file, _escape_formulas(schema.empty_table()).schema, write_options=options) as writer:
            for table in tables:
                writer.write_table(_escape_formulas(table))


def _escape_formulas(table: pa.Table) -> pa.Table:
    def escape_cells(cells: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(cells, _FORMULA_PREFIX, r"'\1") if pa.types.is_string(cells.type) else cells

    column_names = escape_cells(pa.array(table.column_names)).to_pylist()
    return pa.table([escape_cells(column) for column in table.columns], names=column_names)
