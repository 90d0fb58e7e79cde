"""Reading data for the Data panel, also where a column cannot be parsed or the file is a saved result."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import subspace_lab as sl
from subspace_lab.plots.locations import get_extension

UNREADABLE_REASON = "has cells that cannot be read"
_MAX_UNREADABLE_COLUMNS = 20  # each one costs another pass over the file
_RESULT_EXTENSIONS = (".nc", ".zarr")


def load_saved_result(data: Any) -> sl.Result | None:
    """Return the result that `Result.save` wrote to the path or URL `data`, or None for any other data."""
    if isinstance(data, str | Path) and get_extension(data) in _RESULT_EXTENSIONS:
        with suppress(sl.InputError):
            return sl.load(data)
    return None


def preview_readable_columns(data: Any, load_options: dict[str, Any]) -> sl.Preview:
    """Preview the default choice of columns. Those that cannot be parsed are ignored, with `UNREADABLE_REASON`."""
    options = {name: value for name, value in load_options.items() if name != "columns"}
    given_labels = options.get("label", [])
    given_labels = given_labels if isinstance(given_labels, list) else [given_labels]
    unreadable_names: list[Hashable] = []
    while True:
        try:
            preview = sl.preview(data, **options)
        except sl.InputError as error:
            column_name = error.unreadable_column
            if column_name in (None, *unreadable_names) or len(unreadable_names) == _MAX_UNREADABLE_COLUMNS:
                raise
            unreadable_names.append(column_name)
            options["label"] = [*given_labels, *unreadable_names]  # a label is not parsed
        else:
            return replace(preview, ignored=preview.ignored | dict.fromkeys(unreadable_names, UNREADABLE_REASON))


def adjust_columns(data: Any, previous_options: dict[str, Any], load_options: dict[str, Any]) -> list[Hashable]:
    """Carry the choice of `columns` over a change of roles: a column that stops being the group is used again."""
    previous_defaults = preview_readable_columns(data, previous_options).columns
    default_names = preview_readable_columns(data, load_options).columns
    chosen_names = load_options["columns"]
    return [
        *(name for name in default_names if name in chosen_names or name not in previous_defaults),
        *(name for name in chosen_names if name not in default_names and name not in previous_defaults),
    ]
