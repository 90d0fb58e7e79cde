"""The Method tab."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets

import subspace_lab as sl
from subspace_lab.plots.advice import SETTING_LABELS
from subspace_lab.plots.settings import find_setting_error
from subspace_lab.plots.style import format_method_name

from ..components import create_box, create_field, create_text_input, set_field_error
from ..form import ParameterForm, parse_input
from ..panel import Panel
from ..state import State

_OPTION_HELP = {
    "seed": "The same seed gives the same result.",
    "share": "The share of rows to flag, such as 0.01.",
    "false_alarm_rate": "The share of ordinary rows that may be flagged.",
    "search_rows": "How many rows the search looks at.",
    "reference_rows": "How many rows each row is scored against.",
}


class MethodPanel(Panel):
    """Select the search method, the outlier model and their parameters.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import MethodPanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = MethodPanel(state)
    >>> state.close()
    """

    title = "Method"
    watches = ("method", "model", "options")

    @classmethod
    def get_tab_label(cls, state: State) -> str:
        model_suffix = "" if state.model is None else f" with {type(state.model).__name__}"
        return f"Method: {format_method_name(state.method)}{model_suffix}"

    def build(self) -> Sequence[widgets.Widget]:
        state = self.state
        model_classes = {"(the method's own)": None} | sl.outlier_models()
        self.method_form = ParameterForm(
            self, "Method", sl.methods(), state.method, lambda method: state.change(method=method, error=None)
        )
        self.model_form = ParameterForm(
            self, "Outlier model", model_classes, state.model, lambda model: state.change(model=model, error=None)
        )
        state.validators.append(self._get_validation_error)
        self.option_inputs = {
            option_name: self.observe_control(create_text_input(), partial(self._set_option, option_name))
            for option_name in _OPTION_HELP
        }
        self._option_fields = {
            option_name: create_field(SETTING_LABELS[option_name], self.option_inputs[option_name], help_text)
            for option_name, help_text in _OPTION_HELP.items()
        }
        options_box = create_box("sl-form", *self._option_fields.values())
        return [
            create_box("sl-split sl-wide-left", self.method_form, self.model_form),
            widgets.Accordion([options_box], titles=["Seed, flags and samples"]),
        ]

    def _get_validation_error(self) -> Exception | None:
        if self.comm is None:  # a closed panel must not prevent runs
            return None
        return self.method_form.validation_error or self.model_form.validation_error

    def _set_option(self, option_name: str, text: str) -> None:
        self.state.set_options(**{option_name: parse_input(text)})

    def draw(self, changed: set[str]) -> None:
        self.method_form.set_instance(self.state.method)
        self.model_form.set_instance(self.state.model)
        for option_name, option_input in self.option_inputs.items():
            value = self.state.options.get(option_name)
            if parse_input(option_input.value) != value:
                option_input.value = "" if value is None else str(value)
            set_field_error(self._option_fields[option_name], find_setting_error(option_name, value))
