"""A form that is generated from the declared parameters of a method or a model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import getdoc
from typing import Any

import ipywidgets as widgets

import subspace_lab as sl
from subspace_lab.plots.style import format_method_name

from .components import (
    TextBlock,
    create_box,
    create_field,
    create_text_input,
    format_error,
    replace_children,
    set_field_error,
)
from .panel import Panel

_UNSET = object()  # None is a valid choice


class ParameterForm(widgets.VBox):
    """A dropdown of classes, such as `sl.methods()`, above one control for each parameter of the selected class.

    `on_change` is called with a new instance after each valid edit. While an input is invalid, `validation_error`
    holds the error. With `collapsed`, the parameters start hidden in an accordion.
    """

    def __init__(
        self,
        panel: Panel,
        label: str,
        classes_by_name: Mapping[str, Any],
        initial_instance: Any,
        on_change: Callable[[Any], object],
        collapsed: bool = False,
    ) -> None:
        self._panel = panel
        self._classes_by_name = dict(classes_by_name)
        self._on_change = on_change
        self._instance: Any = _UNSET
        self.validation_error: Exception | None = None
        self.class_dropdown = panel.observe_control(widgets.Dropdown(), self._on_class_selected)
        self.controls: dict[str, widgets.DOMWidget] = {}
        self._help_text = TextBlock(css_classes="sl-help")
        self._error_text = TextBlock()
        self._fields_box = create_box("sl-form")
        parameters_box = widgets.Accordion([self._fields_box], titles=["Parameters"]) if collapsed else self._fields_box
        class_field = create_field(label, self.class_dropdown, self._help_text)
        super().__init__([class_field, parameters_box, self._error_text], _dom_classes=["sl-chooser"])
        self.set_instance(initial_instance)

    def set_instance(self, instance: Any) -> None:
        """Show the class and the parameter values of `instance`, without calling `on_change`."""
        if instance is self._instance:
            return
        self._instance = instance
        instance_class = None if instance is None else type(instance)
        listed_classes = list(self._classes_by_name.values())
        is_listed = instance_class in listed_classes
        if not is_listed:  # an external object, such as a PyOD detector, gets an entry without parameters
            self._classes_by_name[f"{type(instance).__name__} (as given)"] = lambda: instance
        with self._panel.suppress_handlers():
            self.class_dropdown.options = [
                (format_method_name(name), listed) for name, listed in self._classes_by_name.items()
            ]
            last_index = len(self._classes_by_name) - 1
            self.class_dropdown.index = listed_classes.index(instance_class) if is_listed else last_index

        has_parameters = is_listed and instance is not None
        self._help_text.set_text(_get_docstring_summary(instance_class) if has_parameters else "")
        parameter_specs = instance.get_parameter_specs() if has_parameters else {}
        self.controls = {
            name: self._create_control(spec, getattr(instance, name)) for name, spec in parameter_specs.items()
        }
        self._fields = {
            name: create_field(name, self.controls[name], spec.help) for name, spec in parameter_specs.items()
        }
        replace_children(self._fields_box, self._fields.values())
        self._set_validation_error(None)

    def _create_control(self, parameter_spec: Any, value: Any) -> widgets.DOMWidget:
        if parameter_spec.choices or parameter_spec.kind is bool:
            control = widgets.Dropdown(options=list(parameter_spec.choices) or [True, False], value=value)
        else:
            control = create_text_input(value)
        return self._panel.observe_control(control, lambda _: self._on_parameter_edited())

    def _on_class_selected(self, selected_class: Any) -> None:
        self.set_instance(None if selected_class is None else selected_class())
        self._on_change(self._instance)

    def _on_parameter_edited(self) -> None:
        parsed_values = {name: parse_input(control.value) for name, control in self.controls.items()}
        given_values = {name: value for name, value in parsed_values.items() if value is not None}
        field_errors = []
        for name, parameter_spec in self._instance.get_parameter_specs().items():
            field_errors.append(find_input_error(parameter_spec, name, parsed_values[name]))
            set_field_error(self._fields[name], field_errors[-1])
        if any(field_errors):
            self._set_validation_error(None)
            self.validation_error = next(filter(None, field_errors))
            return
        try:  # a method may also restrict combinations of its parameters
            self._instance = type(self._instance)(**given_values)
        except sl.InputError as error:
            self._set_validation_error(error)
        else:
            self._set_validation_error(None)
            self._on_change(self._instance)

    def _set_validation_error(self, error: Exception | None) -> None:
        self.validation_error = error
        self._error_text.set_text(format_error(error) if error else "")


def find_input_error(parameter_spec: Any, label: str, value: Any) -> sl.InputError | None:
    """Return the error of the input `label` if `value` is invalid. None is valid, and selects the default."""
    try:
        if value is not None:
            parameter_spec.validate(label, value)
    except sl.InputError as error:
        return error
    return None


def parse_input(value: Any) -> Any:
    """Convert a control's text to a number, or to None if it is empty. Other text is left for the library to check."""
    if not isinstance(value, str):
        return value
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(value)
    return value.strip() or None


def _get_docstring_summary(documented_class: type | None) -> str:
    first_paragraph = (getdoc(documented_class) or "").split("\n\n")[0]
    return first_paragraph.replace("`", "")
