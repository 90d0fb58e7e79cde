"""Resolves paths and glob patterns, and dispatches the files to the reader for their format."""

import errno
import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import pandas as pd
import xarray as xr

from ...data.table import Table
from ...errors import InputError, ResourceError
from ...formatting import format_name_list
from ..adapters.frames import convert_records
from ..adapters.xarray_objects import convert_xarray
from ..column_roles import ColumnRoles
from ..extensions import GRIDDED_EXTENSIONS, WORKBOOK_EXTENSIONS
from ..ordering import get_natural_sort_key
from ..read_options import ReadOptions
from ..records import Records
from ..remote import fetch_paths, is_url, list_remote_paths
lazy from .gridded import read_gridded
lazy from .parquet import read_parquet, read_parquet_frame
lazy from .parquet_parts import open_parquet_parts
lazy from .text_files import read_large_text_file, read_text_file
lazy from .typed_frames import build_typed_frame
lazy from .workbooks import read_workbook

_MAX_CAUSE_LENGTH = 200
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_PARQUET_EXTENSIONS = (".parquet", ".pq")


class _FileFormat(StrEnum):
    """The values complete the sentence "It cannot be read as ..."."""

    GRIDDED = "NetCDF or Zarr"
    PARQUET = "Parquet"
    WORKBOOK = "a workbook"
    TEXT = "a text table"


def read_files(names: Sequence[str | os.PathLike], roles: ColumnRoles, reading: ReadOptions) -> Table:
    """Read one file, or join several NetCDF, Zarr or Parquet files. Each name may be a glob pattern."""
    paths = list(dict.fromkeys(path for name in names for path in resolve_input_paths(name)))
    if _is_alphabetical(paths):  # as a shell or sorted(glob(...)) expands a pattern; any other order is deliberate
        paths.sort(key=get_natural_sort_key)
    source_paths, paths = paths, fetch_paths(paths)
    file_formats = {_detect_file_format(path) for path in paths}
    if len(paths) > 1 and file_formats not in ({_FileFormat.GRIDDED}, {_FileFormat.PARQUET}):
        raise InputError(f"{len(paths)} files are named, but only NetCDF, Zarr or Parquet files are joined; name one.")
    (file_format,) = file_formats
    display_name = format_name_list((path.name for path in paths), 1, str)
    if file_format is _FileFormat.GRIDDED:
        with translate_read_errors(display_name, file_format):
            dataset, reader_notes = read_gridded(paths, reading, roles)
        table = convert_xarray(dataset, roles)
        table = replace(table, notes=(*reader_notes, *table.notes))
    elif file_format is _FileFormat.PARQUET:
        with translate_read_errors(display_name, file_format):
            table = read_parquet(paths, roles, reading)
    else:
        with translate_read_errors(display_name, file_format):
            lazy_table = read_large_text_file(paths[0], roles, reading) if file_format is _FileFormat.TEXT else None
        table = lazy_table or _read_into_memory(paths[0], file_format, roles, reading)
    return replace(table, files=tuple(source_paths), file_options=(paths, roles, reading))


def _read_into_memory(path: Path, file_format: _FileFormat, roles: ColumnRoles, reading: ReadOptions) -> Table:
    with translate_read_errors(path.name, file_format):
        records = _read_records(path, file_format, roles, reading)
    row_count = len(records.frame)
    table = convert_records(records, roles, reading)
    if records.ends_without_newline and len(table.values) == row_count:  # the last line may be a row of sums
        return replace(table, possibly_truncated=True)
    return table


def _read_records(path: Path, file_format: _FileFormat, roles: ColumnRoles, reading: ReadOptions) -> Records:
    return read_workbook(path, reading) if file_format is _FileFormat.WORKBOOK else read_text_file(path, roles, reading)


def read_whole_files(table: Table) -> pd.DataFrame | xr.Dataset:
    """Read the files of `table` again, with the same rows, and with the columns that are no attributes too."""
    paths, roles, reading = table.file_options
    file_format = _detect_file_format(paths[0])
    with translate_read_errors(paths[0].name, file_format):
        if file_format is _FileFormat.GRIDDED:
            return read_gridded(paths, reading, roles)[0]
        if file_format is _FileFormat.PARQUET:
            frame = read_parquet_frame(open_parquet_parts(paths))
        else:
            frame = build_typed_frame(_read_records(paths[0], file_format, roles, reading), table, roles, reading)
        if len(frame) != len(table.values):
            raise InputError(f"It now has {len(frame):,} rows, not {len(table.values):,}; run the detection again.")
    return frame


def resolve_input_paths(name: str | os.PathLike) -> list[Path]:
    """Return the path `name` if it exists, or else its matches as a glob pattern, in natural order."""
    if is_url(name):
        return sorted(list_remote_paths(name), key=get_natural_sort_key)
    path = Path(os.path.expanduser(name))  # noqa: PTH111, as Path.expanduser raises for an unknown user
    matches = [str(path)] if os.path.exists(path) else glob.glob(str(path), recursive=True)  # noqa: PTH110, PTH207
    if not matches or name == "":
        raise InputError(f"There is no file {os.fspath(name)!r}; check its name and directory.")
    return sorted((Path(match).absolute() for match in matches), key=get_natural_sort_key)


@contextmanager
def translate_read_errors(display_name: str, format_name: str) -> Iterator[None]:
    """Convert whatever a format's library raises for a damaged file into a one-line `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{display_name}: {error}", unreadable_column=error.unreadable_column) from None
    except MemoryError, ImportError, ResourceError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EISDIR):
            raise InputError(f"{display_name} cannot be read: {error.strerror}.") from error
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:
            raise MemoryError(error.strerror) from error
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:_MAX_CAUSE_LENGTH]
        raise InputError(
            f"{display_name} cannot be read as {format_name} ({cause}). "
            "Check that it is complete and has the right extension."
        ) from error


def _is_alphabetical(paths: list[Path]) -> bool:
    """Whether `paths` are sorted by code point, or without case and punctuation as in most locales."""
    locale_order = sorted(paths, key=lambda path: re.sub(r"[\W_]", "", str(path)).casefold())
    return paths in (sorted(paths), sorted(paths, key=str), locale_order)


def _detect_file_format(path: Path) -> _FileFormat:
    extension = path.suffix.lower()
    if extension in GRIDDED_EXTENSIONS or any((path / marker).exists() for marker in _ZARR_MARKERS):
        return _FileFormat.GRIDDED
    if extension in _PARQUET_EXTENSIONS:
        return _FileFormat.PARQUET
    if path.is_dir():
        if (path / "_delta_log").is_dir() or any(file.suffix in _PARQUET_EXTENSIONS for file in path.rglob("*")):
            return _FileFormat.PARQUET
        raise InputError(f"{path.name!r} is a directory; name a file in it, or a pattern such as '{path.name}/*.nc'.")
    return _FileFormat.WORKBOOK if extension in WORKBOOK_EXTENSIONS else _FileFormat.TEXT
