"""The Data panel's control for reading a column as a number, a category or an angle."""

import math
from collections.abc import Hashable

import ipywidgets as widgets

import subspace_lab as sl

from .components import create_box, create_field, format_count
from .panel import Panel

_PERIODS = {"angle in degrees": 360.0, "angle in radians": 2 * math.pi, "hour of the day": 24.0}
_AUTOMATIC = "(all automatic)"


def get_column_type(preview: sl.Preview, column_name: Hashable) -> str:
    """Return the name of an attribute's type, as the control offers it."""
    if column_name in preview.categories:
        return "category"
    if column_name not in preview.circular:
        return "number"
    period = preview.circular[column_name]
    type_names = (name for name, listed_period in _PERIODS.items() if math.isclose(period, listed_period))
    return next(type_names, f"angle with a period of {period:g}")


def describe_attribute(preview: sl.Preview, column_name: Hashable, uses_categories: bool) -> str:
    """Return an attribute's role for the list of columns. Without `uses_categories`, all are plain numbers."""
    if column_name in preview.categories:
        level_text = format_count(len(preview.categories[column_name]), "level")
        return f"category, {level_text}" if uses_categories else "category, which only Auto uses"
    return get_column_type(preview, column_name) if uses_categories else "number"


class ColumnTypeForm(widgets.VBox):
    """Two dropdowns, a column and its type, that set the options `categories` and `circular`."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.column_dropdown = panel.observe_control(widgets.Dropdown(), lambda _: self._show_type())
        self.type_dropdown = panel.observe_control(widgets.Dropdown(), self._set_type)
        fields = create_field("Read the column", self.column_dropdown), create_field("as", self.type_dropdown)
        super().__init__([create_box("sl-line sl-pair", *fields)])

    def set_preview(self, preview: sl.Preview) -> None:
        """Offer the columns of `preview`. Call it from the panel's `draw`."""
        self._preview = preview
        column_names = [*preview.columns, *preview.ignored]
        previous_name = self.column_dropdown.value
        self.column_dropdown.options = [(str(name), name) for name in column_names]
        self.column_dropdown.index = column_names.index(previous_name) if previous_name in column_names else 0
        self._show_type()

    def _show_type(self) -> None:
        column_name = self.column_dropdown.value
        is_used = column_name in self._preview.columns
        current_type = get_column_type(self._preview, column_name) if is_used else "(not used)"
        with self._panel.suppress_handlers():
            self.type_dropdown.options = list(
                dict.fromkeys([current_type, "number", "category", *_PERIODS, _AUTOMATIC])
            )
            self.type_dropdown.index = 0

    def _set_type(self, type_name: str) -> None:
        state, preview, column_name = self._panel.state, self._preview, self.column_dropdown.value
        if type_name == _AUTOMATIC:
            state.set_options(categories=None, circular=None)
            return
        if type_name not in ("number", "category", *_PERIODS):  # the type that the preview has
            type_name = get_column_type(preview, column_name)
        category_names = [name for name in preview.categories if name != column_name]
        periods = {name: period for name, period in preview.circular.items() if name != column_name}
        if type_name == "category":
            category_names.append(column_name)
        elif type_name != "number":
            periods[column_name] = _PERIODS.get(type_name) or preview.circular[column_name]
        # An option stays automatic until it has to differ from what was found.
        new_options: dict[str, object] = {}
        if set(category_names) != set(preview.categories) or "categories" in state.options:
            new_options["categories"] = category_names
        if periods != preview.circular or "circular" in state.options:
            new_options["circular"] = periods or False
        if column_name not in preview.columns:
            new_options["columns"] = [*preview.columns, column_name]
        state.set_options(**new_options)
