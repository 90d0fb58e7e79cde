"""Choosing the sink for `out=`, and the coordinates that leave the package with the scores."""

import os
from collections.abc import Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.layout import Layout, get_coordinate_name
from ..data.table import Table
from ..errors import InputError
from ..io.column_roles import normalize_names
from ..io.remote import is_url, redact_url
from ..io.writers.output_paths import validate_output_path
from .sink import MemorySink, Sink
lazy from .zarr_sink import open_zarr_sink


def prepare_sink(
    table: Table, out: Any, load_options: Mapping[str, Any], protected_files: Iterable[Path] = ()
) -> AbstractContextManager[Sink]:
    """Validate `out` now, and return a context whose scores are published only if it succeeds."""
    if out is None:
        return nullcontext(MemorySink(len(table.values)))
    out_name = redact_url(out) if is_url(out) and isinstance(out, str) else out
    if not isinstance(out_name, str | os.PathLike) or Path(out_name).suffix.lower() != ".zarr":
        raise InputError(
            f"out must be a path or a URL that ends in .zarr, not {out_name!r}. result.export writes other formats."
        )
    store = validate_output_path(out, (*table.files, *protected_files))
    layout = select_label_coordinates(table.layout, table.ignored, load_options)
    return open_zarr_sink(layout, store)


def select_label_coordinates(
    layout: Layout, ignored_columns: Iterable[Hashable], load_options: Mapping[str, Any]
) -> Layout:
    """Drop the coordinates that were columns of the input, unless they hold the rows' labels, times or groups."""
    requested_names = [
        name for keyword in ("label", "by") for name in normalize_names(load_options.get(keyword), keyword)
    ]
    label_names = {*layout.coords.xindexes, layout.time_name, *map(get_coordinate_name, requested_names)}
    other_names = set(map(get_coordinate_name, ignored_columns)) - label_names
    return replace(layout, coords=layout.coords.to_dataset().drop_vars(other_names, errors="ignore").coords)
