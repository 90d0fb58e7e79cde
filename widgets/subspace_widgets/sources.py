"""The data that the workbench can open: files, the notebook's variables and demos."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from IPython import get_ipython

import subspace_lab as sl
from subspace_lab.plots.locations import format_location

from . import demos

_MAX_ENTRIES_PER_DIRECTORY = 2000
_MAX_SUBDIRECTORIES = 30


@dataclass(frozen=True, eq=False)
class DataSource:
    """A function that returns the data, with a title to display and a Python expression for generated code."""

    title: str
    expression: str
    load: Callable[[], Any]
    reference: tuple[str, str]  # the arguments of `create_source`, which finds the data again in a new kernel
    import_lines: tuple[str, ...] = ()  # the imports that `expression` needs

    def get_fingerprint(self) -> Any:
        """Return a value that differs after the file was rewritten, or the object was replaced or reshaped."""
        if self.reference[0] == "demo":
            return None
        try:
            data = self.load()
            if isinstance(data, str | os.PathLike):
                file_status = Path(data).expanduser().stat()
                return file_status.st_mtime_ns, file_status.st_size
        except sl.InputError, OSError:  # also for a pattern
            return None
        return id(data), getattr(data, "shape", None), list(getattr(data, "columns", getattr(data, "variables", ())))


def to_data_source(data: Any) -> DataSource:
    """Wrap a path or an in-memory object. A `DataSource` is returned unchanged."""
    if isinstance(data, DataSource):
        return data
    if isinstance(data, str | os.PathLike):
        # The title, expression and reference are saved in the notebook, so only `load` has a URL's credentials.
        location = format_location(data)
        return DataSource(Path(location).name, repr(location), lambda: data, ("path", location))
    variable_name = find_variable_name(data)
    reference = ("variable", variable_name) if variable_name else ("object", type(data).__name__)
    return DataSource(reference[1], variable_name or "data", lambda: data, reference)


def create_source(kind: str, name: str) -> DataSource | None:
    """Return the source whose `reference` is (`kind`, `name`), or None for an object that has no name."""
    match kind:
        case "path":
            return to_data_source(str(name))
        case "variable":
            return _create_variable_source(name)
        case "demo":
            return _create_demo_source(name)
    return None


def find_variable_name(value: Any) -> str | None:
    """Return the name of a notebook variable that refers to `value`, or None."""
    return next((name for name, variable in _get_notebook_variables().items() if variable is value), None)


def list_data_sources() -> dict[str, DataSource]:
    """Return all available sources, by their label in the dropdown."""
    table_names = sorted(name for name, value in _get_notebook_variables().items() if _is_table(value))
    return (
        {f"File: {path}": to_data_source(path) for path in _find_data_files()}
        | {f"Variable: {name}": _create_variable_source(name) for name in table_names}
        | {f"Demo: {title}": _create_demo_source(title) for title in demos.DEMOS}
    )


def _get_notebook_variables() -> dict[str, Any]:
    shell = get_ipython()
    namespace = dict(shell.user_ns) if shell else {}
    return {name: value for name, value in namespace.items() if not name.startswith("_")}


def _is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 2
    return isinstance(value, pd.DataFrame | xr.Dataset | xr.DataArray)


def _create_variable_source(variable_name: str) -> DataSource:
    def load_variable() -> Any:
        # The name is resolved at each use, so that a run sees the variable's current value.
        notebook_variables = _get_notebook_variables()
        if variable_name not in notebook_variables:
            raise sl.InputError(f"The notebook variable {variable_name} is no longer defined; choose other data.")
        return notebook_variables[variable_name]

    return DataSource(variable_name, variable_name, load_variable, ("variable", variable_name))


def _create_demo_source(title: str) -> DataSource:
    load_demo = demos.DEMOS[title]
    import_lines = ("from subspace_widgets import demos",)
    return DataSource(title, f"demos.{load_demo.__name__}()", load_demo, ("demo", title), import_lines)


def _find_data_files() -> list[Path]:
    """Return the data files in the working directory and in its direct subdirectories."""
    top_paths = _list_directory(Path())
    subdirectories = [
        path
        for path in top_paths
        if not _has_data_extension(path) and os.path.isdir(path)  # noqa: PTH112 (never raises)
    ]
    nested_paths = [path for directory in subdirectories[:_MAX_SUBDIRECTORIES] for path in _list_directory(directory)]
    return [path for path in top_paths + nested_paths if _has_data_extension(path)]


def _list_directory(directory: Path) -> list[Path]:
    return sorted(islice(directory.glob("[!.]*"), _MAX_ENTRIES_PER_DIRECTORY))


def _has_data_extension(path: Path) -> bool:
    return path.name.lower().endswith(sl.ENDINGS)
