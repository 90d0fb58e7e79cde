"""The workbench: all panels, linked through one state."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Self

import ipywidgets as widgets
import numpy as np
import pandas as pd

import subspace_lab as sl
import subspace_widgets

from .cell_storage import CellStorage
from .components import KERNEL_CLASS, close_recursively, create_box, set_visible
from .panel import View
from .panels.compute import ComputePanel
from .panels.data import DataPanel
from .panels.explanation import ExplanationPanel
from .panels.method import MethodPanel
from .panels.review import ReviewPanel
from .panels.rows import RowsPanel
from .panels.run import RunPanel
from .panels.summary import SummaryPanel
from .session import Session
from .state import State
from .tabs import Tabs

SETUP_PANELS = (DataPanel, MethodPanel, ComputePanel)


def find_tab_views() -> list[type[View]]:
    """Return the `View` classes that the package exports and that have a `tab_order`, sorted by it."""
    exported_objects = (getattr(subspace_widgets, name) for name in subspace_widgets.__all__)
    view_classes = [value for value in exported_objects if isinstance(value, type) and issubclass(value, View)]
    return sorted((view for view in view_classes if view.tab_order is not None), key=attrgetter("tab_order"))


class Workbench(widgets.VBox):
    """An interactive widget to choose data, detect its outliers, and inspect and export them.

    In JupyterLab, its settings, threshold and reviews are kept in the notebook. Running its cell again restores them,
    and repeats the last run.

    Parameters
    ----------
    data : path, DataFrame, array, xarray object or subspace_lab.Result, optional
        The data to open, or a finished or saved result to display. By default, the user chooses data in the widget.
    method : str, class or instance, default "auto"
        The initial subspace search method, as in `subspace_lab.detect`.
    **options
        The initial values of further keywords of `subspace_lab.detect`, such as `model`, `seed` and `client`.

    Attributes
    ----------
    state : State
        The state that all its panels share.

    Raises
    ------
    subspace_lab.InputError
        If `method` or `model` is an unknown name.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import Workbench
    >>> workbench = Workbench(sl.planted(200, 4), "fullspace")
    >>> workbench.run().wait().sizes["rows"]
    200
    >>> workbench.selection = [4, 8, 15]
    >>> len(workbench.selection)
    3
    >>> workbench.close()
    """

    def __init__(self, data: Any = None, method: Any = "auto", **options: Any) -> None:
        super().__init__(_dom_classes=["sl-workbench", KERNEL_CLASS])
        self.state = state = State(data, method, **options)
        self.storage = CellStorage()
        self._session = Session(state, self.storage)
        self.run_panel = RunPanel(state)
        # Run and Cancel move from their panel into the tab bar.
        run_buttons = self.run_panel.button_box
        self.run_panel.children = [child for child in self.run_panel.children if child is not run_buttons]
        self.setup_tabs = Tabs(state, SETUP_PANELS, run_buttons, css_class="sl-setup", collapsible=True)
        self.summary_panel = SummaryPanel(state)
        self.rows_panel = RowsPanel(state)
        self.explanation_panel = ExplanationPanel(state)
        self.view_tabs = Tabs(state, find_tab_views(), css_class="sl-views")
        self.review_panel = ReviewPanel(state)
        row_box = create_box("sl-stack", self.review_panel, self.explanation_panel)
        split_box = create_box("sl-split", self.rows_panel, row_box)
        self._results_box = create_box("sl-results", self.summary_panel, split_box, self.view_tabs)
        self.children = [self.setup_tabs, self.run_panel, self._results_box, self.storage]
        with state.lock:
            state.add_observer(("source", "method", "model", "cluster_status", "busy", "overview"), self._update_tabs)
            self._update_tabs({"overview"})
            if state.result is None:
                self.setup_tabs.open_tab(ComputePanel if state.suggested_address else DataPanel)
                state.ensure_connected()

    def run(self) -> Self:
        """Start a run in the background, as the Run button does.

        Returns
        -------
        Workbench
            This workbench, so that ``workbench.run().wait()`` gives the result.
        """
        self.state.run()
        return self

    def wait(self, timeout: float | None = None) -> sl.Result:
        """Wait until the run has ended and the panels are drawn.

        Parameters
        ----------
        timeout : float, optional
            The maximum time to wait, in seconds. By default, there is no limit.

        Returns
        -------
        subspace_lab.Result
            The run's result.

        Raises
        ------
        TimeoutError
            If the run is still in progress after `timeout`.
        subspace_lab.Cancelled
            If the run was cancelled.
        subspace_lab.InputError
            If the data or a setting is invalid, or nothing was run.
        subspace_lab.ResourceError
            If the memory, the disk or the cluster failed.
        """
        self.state.wait(timeout)
        return self._require_result()

    def cancel(self) -> None:
        """Request that the run stop, as the Cancel button does. The previous result stays."""
        self.state.cancel()

    def add_view(self, view_class: type[View]) -> None:
        """Add a tab for a view of your own. Its `tab_order` decides where the tab is.

        Parameters
        ----------
        view_class : type
            A subclass of `subspace_widgets.panel.View`. It is instantiated when its tab is first opened.

        Raises
        ------
        subspace_lab.InputError
            If `view_class` is no such class, or has no `title` or no `tab_order`.

        Examples
        --------
        >>> import ipywidgets
        >>> from subspace_widgets import Workbench
        >>> from subspace_widgets.panel import View
        >>> class NotesPanel(View):
        ...     title = "Notes"
        ...
        ...     def build(self):
        ...         return [ipywidgets.Textarea()]
        >>> workbench = Workbench()
        >>> workbench.add_view(NotesPanel)
        >>> workbench.close()
        """
        is_view = isinstance(view_class, type) and issubclass(view_class, View)
        if not is_view or not hasattr(view_class, "title") or view_class.tab_order is None:
            raise sl.InputError(f"view_class={view_class!r}: expected a subclass of View with a title and a tab_order.")
        with self.state.lock:
            self.view_tabs.set_panel_classes(sorted([*self.view_tabs.buttons, view_class], key=attrgetter("tab_order")))
            self.view_tabs.update_buttons()

    @property
    def result(self) -> sl.Result | None:
        """The result of the last finished run, with the panels' threshold and reviews; None before any run."""
        return self.state.result

    @property
    def call(self) -> str:
        """The Python code that reproduces `result`; empty for a result that was passed in."""
        return self.state.call

    @property
    def row(self) -> Any:
        """The label of the explained row. Assign a label to explain another row."""
        return self._require_result().get_labels(np.array([self.state.row]))[0]

    @row.setter
    def row(self, row_label: Any) -> None:
        self.state.change(row=self._require_result().get_position(row_label))

    @property
    def selection(self) -> pd.DataFrame:
        """The selected rows, with the columns of `Result.top`. Assign a list of labels to select those rows."""
        return self._require_result().rows(self.state.selection)

    @selection.setter
    def selection(self, row_labels: Iterable[Any]) -> None:
        self.state.select_rows([self._require_result().get_position(row_label) for row_label in row_labels])

    def close(self) -> None:
        """Cancel the run, stop the embedded cluster unless another workbench uses it, and remove the panels."""
        if self.comm is not None and hasattr(self, "state"):
            self.state.close()
            for widget in (*self.children, self.layout):
                close_recursively(widget)
        super().close()

    def _repr_keys(self) -> list[str]:
        return []  # the default repr would list every panel with all its data

    def _require_result(self) -> sl.Result:
        if self.result is None:
            raise sl.InputError("There is no result yet; press Run.")
        return self.result

    def _update_tabs(self, changed: set[str]) -> None:
        state = self.state
        self.setup_tabs.update_buttons()
        if "busy" in changed and state.busy:
            self.setup_tabs.open_tab(None)
        if "overview" in changed:
            set_visible(self._results_box, state.result is not None)
            self.view_tabs.update_buttons()
            applicable_views = [view for view in self.view_tabs.buttons if view.is_applicable(state)]
            if state.result is not None and self.view_tabs.open_class not in applicable_views:
                self.view_tabs.open_tab(applicable_views[0])
