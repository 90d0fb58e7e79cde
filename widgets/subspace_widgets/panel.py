"""The base classes of all panels.

To add a tab to the workbench, subclass `View` in a new module of `panels/`, and export the class in the package's
`__init__.py`. `panels/graph.py` is the shortest example. A view from another package goes to `Workbench.add_view`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.lasso import find_points_in_polygon
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.projection import compute_jitter

from .components import KERNEL_CLASS, TextBlock, close_recursively, format_error, set_up_page, set_visible
from .overview import Overview
from .state import State


class Panel(widgets.VBox):
    """A widget that displays a `State`, and redraws when the attributes that it watches change.

    A subclass sets `title` and `watches`, and implements `build` and `draw`. A hidden panel is not drawn: its changes
    accumulate until it is shown. An exception from `draw` or from a handler is displayed in the panel.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Attributes
    ----------
    title : str
        The default tab label. It also gives the CSS class: "Field view" becomes `sl-field-view`.
    watches : tuple of str
        The names of the `State` attributes that trigger `draw`.
    """

    title: ClassVar[str]
    watches: ClassVar[tuple[str, ...]] = ()

    def __init__(self, state: State | sl.Result) -> None:
        set_up_page()
        super().__init__(_dom_classes=["sl-panel", KERNEL_CLASS, f"sl-{self.title.lower().replace(' ', '-')}"])
        self.state = state if isinstance(state, State) else State(state)
        self.error_text = TextBlock()
        self._pending_changes = set(self.watches)
        self._is_active = True
        self._handlers_suppressed = False
        self.children = [*self.build(), self.error_text]
        with self.state.lock:
            self.state.add_observer(self.watches, self._on_state_change)
            self._draw_pending_changes()

    def build(self) -> Sequence[widgets.Widget]:
        """Create the panel's child widgets. It is called once, before the first `draw`.

        Returns
        -------
        sequence of ipywidgets.Widget
            The children, from top to bottom.
        """
        raise NotImplementedError

    def draw(self, changed: set[str]) -> None:
        """Update the widgets from `self.state`. Setting a control here does not call its handler.

        Parameters
        ----------
        changed : set of str
            The names in `watches` that changed since the last call; all of them in the first call.
        """
        raise NotImplementedError

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        """Return whether the panel has anything to display for `state`. If not, its tab is hidden."""
        return True

    @classmethod
    def get_tab_label(cls, state: State) -> str:
        """Return the text of the panel's tab for `state`."""
        return cls.title

    def set_active(self, is_active: bool) -> None:
        """Show the panel and draw its pending changes, or hide it."""
        with self.state.lock:
            self._is_active = is_active
            set_visible(self, is_active)
            self._draw_pending_changes()

    def wrap_handler(self, handler: Callable[..., object]) -> Callable[..., None]:
        """Return `handler` wrapped so that it holds the state's lock, and its exceptions appear in the panel."""

        def wrapped_handler(*arguments: Any) -> None:
            with self.state.lock:
                if not self._handlers_suppressed:
                    self._call_and_show_error(partial(handler, *arguments))

        return wrapped_handler

    def observe_control(
        self, control: widgets.Widget, handler: Callable[[Any], object], trait_name: str = "value"
    ) -> Any:
        """Call `handler` with each value that the user gives to the trait `trait_name`, and return `control`."""
        control.observe(self.wrap_handler(lambda change: handler(change["new"])), trait_name)
        return control

    @contextmanager
    def suppress_handlers(self) -> Iterator[None]:
        """Return a context in which setting a control does not call its handler."""
        was_suppressed = self._handlers_suppressed
        self._handlers_suppressed = True
        try:
            yield
        finally:
            self._handlers_suppressed = was_suppressed

    def close(self) -> None:
        """Stop observing the state, and close the panel with all its widgets."""
        if self.comm is not None:
            self.state.remove_observer(self._on_state_change)
            for widget in (*self.children, self.layout):
                close_recursively(widget)
        super().close()

    def _on_state_change(self, changed: set[str]) -> None:
        self._pending_changes |= changed
        self._draw_pending_changes()

    def _draw_pending_changes(self) -> None:
        if not (self._is_active and self._pending_changes and self.is_applicable(self.state)):
            return
        changed = self._pending_changes
        self._pending_changes = set()
        with self.suppress_handlers():
            succeeded = self._call_and_show_error(partial(self.draw, changed))
        if not succeeded:  # the widgets may be half updated, so the next draw repeats everything
            self._pending_changes = set(self.watches)

    def _call_and_show_error(self, function: Callable[[], object]) -> bool:
        """Call `function`, display its exception if it raises one, and return whether it succeeded."""
        self.error_text.set_text("")
        try:
            function()
        except Exception as error:
            self.error_text.set_text(format_error(error))
            return False
        return True


class View(Panel):
    """A panel that displays the result. It is drawn only while there is a result that it supports.

    Watch "overview" to redraw for each new result, and "result" to redraw when the threshold moves as well.

    Attributes
    ----------
    tab_order : int or None
        Tabs are sorted by this number. None is for a view that the workbench places outside the tabs.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> class FlagCountPanel(View):
    ...     title = "Flag count"
    ...     watches = ("result",)
    ...
    ...     def build(self):
    ...         self.count_text = TextBlock()
    ...         return [self.count_text]
    ...
    ...     def draw(self, changed):
    ...         self.count_text.set_text(f"{int(self.result.flags.sum())} flagged")
    >>> panel = FlagCountPanel(sl.detect(sl.planted(200, 4), "fullspace", share=0.05, progress=False))
    >>> panel.count_text.value
    '10 flagged'
    """

    tab_order: ClassVar[int | None] = 80

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        return state.result is not None and cls.supports_result(state.result)

    @classmethod
    def supports_result(cls, result: sl.Result) -> bool:
        """Return whether the view can display `result`. Override it in a view that is specific to a method."""
        return True

    @property
    def result(self) -> sl.Result:
        """The state's result, with the current threshold."""
        assert self.state.result is not None
        return self.state.result

    @property
    def overview(self) -> Overview:
        """The subset of the result's rows to display."""
        assert self.state.overview is not None
        return self.state.overview

    @property
    def selected_positions(self) -> list[int]:
        """The value for `LivePlot.selected`."""
        return list(self.state.selection)

    def find_rows_in_scatter(self, attributes: Sequence[Hashable], polygon: np.ndarray) -> np.ndarray | None:
        """Return the positions of all rows inside `polygon`, in a scatter plot of the first two `attributes`.

        It returns None if only the drawn rows can be selected.
        """
        if not self.overview.can_lasso_all_rows(attributes):
            return None
        coordinates = self.overview.read_all_values(attributes[:2]).T
        if len(attributes) > 1:
            return find_points_in_polygon(coordinates[0], coordinates[1], polygon)
        heights = compute_jitter(np.arange(coordinates.shape[1]), "y")
        heights[self.state.row] = 0.5  # the current row is drawn in the middle
        return find_points_in_polygon(coordinates[0], heights, polygon)

    def create_linked_plot(self) -> LivePlot:
        """Return a plot in which a click sets `state.row`, and the lasso sets `state.selection`."""
        plot = LivePlot()
        plot.on_click(self.wrap_handler(lambda position: self.state.change(row=position)))
        return self.observe_control(plot, self.state.select_rows, "selected")
