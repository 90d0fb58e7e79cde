"""A Bokeh figure as a notebook widget that needs no network and no `output_notebook()`.

The whole figure is stored in synced traits, so that the front end (live.js) can draw it again after a page reload.
"""

import gzip
import json
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import bokeh
import numpy as np
import traitlets
from bokeh.core.json_encoder import serialize_json
from bokeh.models import UIElement
from IPython.display import display

from .._workarounds.anywidget_timeout import read_widget_script as read_widget_script
from .embedding import THEME_CSS, read_bokeh_script, serialise_figure, serialise_properties
from .scene import ModelProperties, Scene

_MAX_OVERRIDE_FRACTION = 0.25  # of a scene's encoded size; a larger change replaces the base properties
# Each combines the previous selection with the rows in the lasso, as Bokeh does for Shift and Ctrl.
_SELECTION_MODES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "replace": lambda _previous, positions: positions,
    "append": np.union1d,
    "intersect": np.intersect1d,
    "subtract": np.setdiff1d,
}


class _BokehLibrary(anywidget.AnyWidget):
    """BokehJS, sent once for all plots. It is compressed, so that a notebook saved with its widgets stays small."""

    _esm = "export default {}"
    version = traitlets.Unicode(bokeh.__version__).tag(sync=True)
    compressed_script = traitlets.Bytes().tag(sync=True)


@cache
def _get_bokeh_library() -> _BokehLibrary:
    return _BokehLibrary(compressed_script=gzip.compress(read_bokeh_script().encode(), compresslevel=6))


class LivePlot(anywidget.AnyWidget):
    """A widget that shows one figure at a time, and reports clicked and selected rows.

    Rows are identified by the `position` column of the figure's data sources; see `style.add_selection_tools`.

    Attributes
    ----------
    figure_json : str
        The serialised figure; empty for none.
    base_properties : dict
        JSON property values by Bokeh model name. Changing them resets the zoom.
    override_properties : dict
        The same for small updates, which take precedence and keep the zoom.
    selected : list of int
        The positions of the selected rows. Both Python and the lasso tool set it.
    viewport : list of float
        The visible (x start, x end, y start, y end) of the ranges named "x_viewport" and "y_viewport"; None for a
        range that the figure lacks, and empty for the whole figure. Both Python and the zoom tools set it.
    find_lasso_rows : callable or None
        It takes the lasso's vertices, and returns the positions of all rows inside, drawn or not. If it or its
        result is None, the lasso selects the drawn rows.
    """

    _esm = read_widget_script(Path(__file__).with_name("live.js"))
    _css = THEME_CSS
    library = anywidget.WidgetTrait().tag(sync=True)
    figure_json = traitlets.Unicode().tag(sync=True)
    base_properties = traitlets.Dict().tag(sync=True)
    override_properties = traitlets.Dict().tag(sync=True)
    selected = traitlets.List(traitlets.Int()).tag(sync=True)
    viewport = traitlets.List(traitlets.Float(allow_none=True)).tag(sync=True)

    def __init__(self, figure: UIElement | None = None) -> None:
        if _get_bokeh_library().comm is None:  # closed by Widget.close_all()
            _get_bokeh_library.cache_clear()
        super().__init__(library=_get_bokeh_library(), layout={"width": "100%"})
        self._template_key: Hashable = None
        self.find_lasso_rows: Callable[[np.ndarray], np.ndarray | None] | None = None
        self.on_msg(self._handle_lasso)
        self.show_figure(figure)

    def show_figure(self, figure: UIElement | None) -> None:
        """Replace the figure. None clears the widget."""
        with self.hold_sync():
            self.figure_json = "" if figure is None else json.dumps(serialise_figure(figure))
            self.base_properties = {}
            self.override_properties = {}
            self.viewport = []
            self._template_key = None

    def show_scene(self, scene: Scene) -> None:
        """Replace the figure. If the template is unchanged, only the properties are sent, which is much faster."""
        properties = _encode_properties(scene.properties)
        with self.hold_sync():
            if scene.template_key != self._template_key:
                self.show_figure(scene.create_template())
                self.base_properties = properties
                self._template_key = scene.template_key
            overrides = {name: text for name, text in properties.items() if text != self.base_properties.get(name)}
            if _count_characters(overrides) > _MAX_OVERRIDE_FRACTION * _count_characters(properties):
                self.base_properties = properties
                overrides = {}
            self.override_properties = overrides

    def update_sources(self, **data_by_source: Mapping[str, Any]) -> None:
        """Replace the data of the named `ColumnDataSource`s, and keep the rest of the figure."""
        self.update_properties({source_name: {"data": data} for source_name, data in data_by_source.items()})

    def update_properties(self, properties: ModelProperties) -> None:
        """Set properties of the named models, and keep the rest of the figure."""
        self.override_properties = self.override_properties | _encode_properties(properties)

    def on_click(self, callback: Callable[[int], None]) -> None:
        """Call `callback` with the `position` of each clicked glyph."""

        def handle_click(_widget: LivePlot, message: dict[str, Any], _buffers: list) -> None:
            if "clicked" in message:
                callback(int(message["clicked"]))

        self.on_msg(handle_click)

    def _handle_lasso(self, _widget: LivePlot, message: dict[str, Any], _buffers: list) -> None:
        if "drawn_positions" not in message:
            return
        positions = None
        if self.find_lasso_rows and message["polygon"]:
            positions = self.find_lasso_rows(np.array(message["polygon"], float))
        if positions is None:
            self.selected = message["drawn_positions"]
        else:
            combine = _SELECTION_MODES[message["mode"]]
            self.selected = combine(np.array(self.selected, int), positions).tolist()


def make_displayable[Figure: UIElement](figure: Figure) -> Figure:
    """Make `figure` display itself as a `LivePlot` at the end of a notebook cell, and return it."""
    figure._ipython_display_ = lambda: display(LivePlot(figure))
    return figure


def _encode_properties(properties: ModelProperties) -> dict[str, str]:
    return {model_name: serialize_json(values) for model_name, values in serialise_properties(properties).items()}


def _count_characters(encoded_properties: Mapping[str, str]) -> int:
    return sum(map(len, encoded_properties.values()))
