"""The settings of one run, and the Python code that repeats it."""

import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

import subspace_lab as sl

from .sources import DataSource, find_variable_name

# The keywords of `sl.detect` that determine how the data is loaded. `sl.preview` takes them too.
_TYPE_OPTIONS = ("categories", "circular")
LOAD_OPTIONS = ("columns", "sample_dims", "label", "truth", "by", "time", "missing", "reading", *_TYPE_OPTIONS)
RUN_OPTIONS = (
    "seed",
    "share",
    "false_alarm_rate",
    "search_rows",
    "reference_rows",
)  # the further ones that the Method panel sets
_MAX_LINE_LENGTH = 88


@dataclass(frozen=True)
class RunRequest:
    """The arguments of `sl.detect` at the time when Run was pressed."""

    source: DataSource
    method: Any
    model: Any
    options: dict[str, Any]

    def submit(self, client: sl.Connection) -> sl.Run:
        return sl.submit(self.source.load(), self.method, model=self.model, client=client, **self.options)

    def select_numeric_options(
        self, option_names: Collection[str], category_names: Collection[Hashable]
    ) -> dict[str, Any]:
        """Return the `options` in `option_names`, for a function that takes neither categories nor angles."""
        options = {
            name: value for name, value in self.options.items() if name in option_names and name not in _TYPE_OPTIONS
        }
        return remove_columns(options, category_names)

    def generate_code(self) -> str:
        """Return Python code that assigns the same result to `result`. Default arguments are omitted."""
        arguments = [self.source.expression, _format_argument(self.method, "method")]
        if self.model is not None:
            arguments.append(f"model={_format_argument(self.model, 'model')}")
        arguments += [f"{name}={_format_argument(value, name)}" for name, value in self.options.items()]
        statement = f"result = sl.detect({', '.join(arguments)})"
        if len(statement) > _MAX_LINE_LENGTH:
            statement = "result = sl.detect(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
        return "\n".join(["import subspace_lab as sl", *self.source.import_lines, "", statement])


def remove_columns(options: dict[str, Any], column_names: Collection[Hashable]) -> dict[str, Any]:
    """Return `options` without `column_names` in its list of `columns`, if it has one."""
    if not isinstance(options.get("columns"), list):
        return options
    return options | {"columns": [name for name in options["columns"] if name not in column_names]}


def _format_argument(value: Any, parameter_name: str) -> str:
    """Return an expression for `value` if there is one, else its variable in the notebook, else `parameter_name`."""
    if class_expression := _get_class_expression(type(value)):
        return f"{class_expression}({value.format_arguments()})"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, list):
        return f"[{', '.join(_format_argument(item, parameter_name) for item in value)}]"
    if isinstance(value, str | int | float | tuple | dict | None):
        return repr(value)
    return find_variable_name(value) or parameter_name


def _get_class_expression(value_class: type) -> str | None:
    """Return an expression for a registered method or model class, or None for any other class."""
    for registry_call, classes_by_name in (
        ("sl.methods()", sl.methods()),
        ("sl.outlier_models()", sl.outlier_models()),
    ):
        for name, registered_class in classes_by_name.items():
            if registered_class is value_class:
                is_exported = getattr(sl, name, None) is value_class
                return f"sl.{name}" if is_exported else f"{registry_call}[{name!r}]"
    return None
