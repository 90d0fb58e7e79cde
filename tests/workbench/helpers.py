"""Functions that operate the panels without a browser."""

import html
import re

import ipywidgets

import subspace_lab as sl
from subspace_widgets import DataPanel
from subspace_widgets.workbench import SETUP_PANELS, find_tab_views
from tests.support.clusters import wait_until

LONG_RUNNING_METHOD = sl.HiCS(iterations=100_000)


def get_text(widget):
    """Return the text of `widget` and its descendants, without HTML tags."""
    own_text = html.unescape(re.sub("<[^>]*>", "", widget.value)) if isinstance(widget, ipywidgets.HTML) else ""
    return " ".join([own_text, *map(get_text, getattr(widget, "children", ()))])


def open_panel(workbench, panel_class):
    """Open the tab of `panel_class`, and return its panel."""
    tabs = workbench.setup_tabs if panel_class in SETUP_PANELS else workbench.view_tabs
    tabs.open_tab(panel_class)
    return tabs.panels[panel_class]


def list_applicable_panels(workbench):
    return [*SETUP_PANELS, *(view for view in find_tab_views() if view.is_applicable(workbench.state))]


def wait_for_preview(workbench):
    """Wait until the preview is drawn, and return the Data panel."""
    wait_until(lambda: workbench.state.preview is not None)
    with workbench.state.lock:
        return open_panel(workbench, DataPanel)


def send_grid_action(grid, action, value):
    """Send the message that grid.js sends for a user's action."""
    grid._handle_custom_msg({"action": action, "value": value}, [])


def get_cells(grid, column_index=0):
    return grid.page["columns"][column_index]["cells"]


def execute_generated_code(workbench):
    """Execute `workbench.call`, and return the result that it computes."""
    namespace = {}
    exec(workbench.call, namespace)
    return namespace["result"]
