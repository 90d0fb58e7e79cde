"""Opens Parquet files and directories as one Arrow dataset, with every part's rows and columns."""

import base64
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from operator import and_
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs

from ...errors import InputError
from ..ordering import get_natural_sort_key

_TABLE_FORMAT_MARKERS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # 007 and longer numbers stay text
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class ParquetParts:
    dataset: pyarrow.dataset.Dataset
    categorical_names: set[str]  # dictionary columns and partition keys
    range_index: pd.Index | None  # a named pandas RangeIndex, which each part stores only as metadata


def open_parquet_parts(paths: list[Path]) -> ParquetParts:
    """Open `paths` in their order, and the files of each directory in natural order."""
    files = list(dict.fromkeys(file for path in paths for file in (_list_parts(path) if path.is_dir() else [path])))
    if not files:
        raise InputError("It holds no Parquet files.")
    if files != paths or len(files) > 1:
        _validate_plain_directories(files)
    file_format, filesystem = pyarrow.dataset.ParquetFileFormat(), pyarrow.fs.LocalFileSystem()
    fragments = [file_format.make_fragment(str(file), filesystem) for file in files]
    schemas = [fragment.physical_schema for fragment in fragments]
    schema = _unify_schemas(schemas)
    categorical_names = {name for fragment in fragments for name in _list_dictionary_columns(fragment)}

    root_directory = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    key_texts = [_parse_partition_keys(file, root_directory) for file in files]
    conditions: list[list[pyarrow.dataset.Expression]] = [[] for _ in files]
    for name in dict.fromkeys(name for keys in key_texts for name in keys):
        key_values = _convert_partition_values([keys.get(name) for keys in key_texts])
        if name not in schema.names:
            schema = schema.append(pa.field(name, key_values.type))
            if not pa.types.is_timestamp(key_values.type):
                categorical_names.add(name)
        for file_conditions, file_schema, value in zip(conditions, schemas, key_values, strict=True):
            if value.is_valid and name not in file_schema.names:  # a stored column beats the directory's name
                file_conditions.append(pyarrow.dataset.field(name) == value.cast(schema.field(name).type))
    if any(conditions):
        fragments = [
            file_format.make_fragment(str(file), filesystem, reduce(and_, file_conditions) if file_conditions else None)
            for file, file_conditions in zip(files, conditions, strict=True)
        ]
    dataset = pyarrow.dataset.FileSystemDataset(fragments, schema, file_format, filesystem)
    return ParquetParts(dataset, categorical_names, _join_range_indexes(schemas))


def _list_parts(directory: Path) -> list[Path]:
    def is_hidden(name: str) -> bool:
        return name.startswith((".", "_")) and "=" not in name

    files = [
        file
        for file in directory.rglob("*", recurse_symlinks=True)
        if not any(map(is_hidden, file.relative_to(directory).parts)) and file.is_file() and _is_parquet_file(file)
    ]
    return sorted(files, key=get_natural_sort_key)


def _is_parquet_file(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq"):
        return True
    with path.open("rb") as file:  # Hive and Athena write parts without an extension
        return file.read(4) == b"PAR1"


def _validate_plain_directories(files: list[Path]) -> None:
    """Refuse table formats whose directories keep deleted and replaced rows in their Parquet files."""
    for directory in dict.fromkeys(directory for file in files for directory in file.parents):
        for format_name, marker_pattern in _TABLE_FORMAT_MARKERS.items():
            if any(directory.glob(marker_pattern)):
                raise InputError(
                    f"{directory.name!r} is a table in the {format_name} format, whose Parquet files also hold deleted "
                    f"rows. Read it with a {format_name} library, and pass the DataFrame or the Arrow table."
                )


def _parse_partition_keys(file: Path, root_directory: Path) -> dict[str, str | None]:
    """Parse key=value directories below `root_directory`, and those that it ends in."""
    enclosing_names = list(takewhile(lambda name: "=" in name, reversed(root_directory.parts)))
    directory_names = [*reversed(enclosing_names), *file.parent.relative_to(root_directory).parts]
    pairs = (name.split("=", 1) for name in directory_names if "=" in name)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _convert_partition_values(texts: list[str | None]) -> pa.Array:
    values = pa.array(texts, pa.string())
    present_texts = [text for text in texts if text is not None]
    if all(map(_CANONICAL_INTEGER.fullmatch, present_texts)):
        return values.cast(pa.int64())
    if all(map(_ISO_DATE.fullmatch, present_texts)):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.timestamp("us"))
    return values


def _list_dictionary_columns(fragment: pyarrow.dataset.ParquetFileFragment) -> list[str]:
    """Arrow restores only dictionaries of text, so consult the schema that the writer stored."""
    encoded_schema = (fragment.metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema))) if encoded_schema else []
    pandas_columns = (fragment.physical_schema.pandas_metadata or {}).get("columns", [])
    return [
        *(field.name for field in schema if pa.types.is_dictionary(field.type)),
        *(column.get("field_name") for column in pandas_columns if column["pandas_type"] == "categorical"),
    ]


def _unify_schemas(schemas: list[pa.Schema]) -> pa.Schema:
    """Build a schema that holds every column of every part. Arrow alone would use that of the first."""
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    types_by_name: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            types_by_name.setdefault(field.name, []).append(field.type)
    # pandas stores an unnamed index only for some parts, such as those that were filtered.
    fields = [
        pa.field(name, _unify_types(name, set(types)))
        for name, types in types_by_name.items()
        if len(types) == len(schemas) or not _UNNAMED_INDEX.fullmatch(name)
    ]
    unified_schema = pa.schema(fields)
    pandas_metadata = schemas[0].pandas_metadata
    if pandas_metadata is None:
        return unified_schema
    index_names = [name for name in pandas_metadata["index_columns"] if name in unified_schema.names]
    # The first part's pandas dtypes, such as Int32, may not hold the values of the others.
    index_columns = [
        column | {"numpy_type": "object"}
        for column in pandas_metadata["columns"]
        if column.get("field_name") in index_names
    ]
    pandas_metadata |= {"index_columns": index_names, "columns": index_columns, "column_indexes": []}
    return unified_schema.with_metadata({"pandas": json.dumps(pandas_metadata)})


def _unify_types(name: str, types: set[pa.DataType]) -> pa.DataType:
    if len(types) == 1:
        return types.pop()
    types = {data_type.value_type if pa.types.is_dictionary(data_type) else data_type for data_type in types} - {
        pa.null()
    }
    with suppress(pa.ArrowException):
        schemas = [pa.schema([(name, data_type)]) for data_type in types or [pa.null()]]
        return pa.unify_schemas(schemas, promote_options="permissive").field(name).type
    if all(map(is_numeric_type, types)) and not any(map(pa.types.is_duration, types)):
        return pa.float64()
    if all(map(pa.types.is_temporal, types)):
        has_time_zone = {getattr(data_type, "tz", None) is not None for data_type in types}
        if len(has_time_zone) == 1 and all(
            pa.types.is_timestamp(data_type) or pa.types.is_date(data_type) for data_type in types
        ):
            return pa.timestamp("ns", "UTC" if True in has_time_zone else None)
    if types & {pa.string(), pa.large_string()} and not any(map(pa.types.is_nested, types)):
        return pa.large_string()
    type_names = " and ".join(sorted(map(str, types)))
    raise InputError(f"The parts store {name!r} as {type_names}; rewrite them with one type.")


def is_numeric_type(data_type: pa.DataType) -> bool:
    predicates = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(data_type) for is_kind in (*predicates, pa.types.is_null, pa.types.is_duration))


def _join_range_indexes(schemas: Iterable[pa.Schema]) -> pd.Index | None:
    indexes = []
    for schema in schemas:
        match (schema.pandas_metadata or {}).get("index_columns"):
            case [{"kind": "range", "name": str(name), "start": start, "stop": stop, "step": step}]:
                indexes.append(pd.RangeIndex(start, stop, step, name=name))
            case _:
                return None
    return indexes[0].append(indexes[1:])
