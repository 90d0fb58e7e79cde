"""A tab bar that switches between panels."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets

from .components import create_box, create_button, set_visible
from .panel import Panel
from .state import State


class Tabs(widgets.VBox):
    """Shows at most one of `panel_classes`. Each panel is created when its tab is first opened.

    `toolbar_widgets` follow the tabs in the bar. With `collapsible`, a click on the open tab closes it.
    """

    def __init__(
        self,
        state: State,
        panel_classes: Sequence[type[Panel]],
        *toolbar_widgets: widgets.Widget,
        css_class: str,
        collapsible: bool = False,
    ) -> None:
        self.state = state
        self.open_class: type[Panel] | None = None
        self.panels: dict[type[Panel], Panel] = {}
        self.buttons: dict[type[Panel], widgets.Button] = {}
        self._toolbar_widgets = toolbar_widgets
        self._collapsible = collapsible
        self._tab_bar = create_box("sl-bar")
        self.set_panel_classes(panel_classes)
        super().__init__([self._tab_bar], _dom_classes=["sl-tabs", css_class])

    def set_panel_classes(self, panel_classes: Sequence[type[Panel]]) -> None:
        """Order the tabs as in `panel_classes`, which must include the current ones."""
        self.buttons = {
            panel_class: self.buttons.get(panel_class)
            or create_button(panel_class.title, partial(self._on_tab_click, panel_class), "sl-tab")
            for panel_class in dict.fromkeys(panel_classes)
        }
        self._tab_bar.children = [*self.buttons.values(), *self._toolbar_widgets]

    def open_tab(self, panel_class: type[Panel] | None) -> None:
        """Show the panel of `panel_class` and hide the others. None hides all."""
        with self.state.lock:
            self.open_class = panel_class
            for tab_class, tab_button in self.buttons.items():
                if tab_class is panel_class:
                    tab_button.add_class("sl-open")
                else:
                    tab_button.remove_class("sl-open")
            for tab_class, panel in self.panels.items():
                panel.set_active(tab_class is panel_class)
            if panel_class is not None and panel_class not in self.panels:
                self.panels[panel_class] = panel_class(self.state)
                self.children = [self._tab_bar, *self.panels.values()]

    def update_buttons(self) -> None:
        """Update the label of each tab, and hide the tabs of the panels that are not applicable."""
        for panel_class, tab_button in self.buttons.items():
            tab_button.description = tab_button.tooltip = panel_class.get_tab_label(self.state)
            set_visible(tab_button, panel_class.is_applicable(self.state))

    def _on_tab_click(self, panel_class: type[Panel]) -> None:
        self.open_tab(None if self._collapsible and panel_class is self.open_class else panel_class)
