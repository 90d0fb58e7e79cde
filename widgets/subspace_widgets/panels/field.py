"""The tab that is labelled "Along time" or "Map"."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.field import ScoreField, is_time_coordinate, select_plot_dims

from ..components import TextBlock
from ..panel import View
from ..state import State


class FieldPanel(View):
    """Plot the scores over their coordinates: along time, or as a heat map of two dimensions.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import FieldPanel
    >>> from subspace_widgets import demos
    >>> panel = FieldPanel(sl.detect(demos.sensors(days=4), "fullspace", progress=False))
    """

    title = "Field view"
    tab_order = 30
    watches = ("overview", "result", "row", "selection")

    @classmethod
    def supports_result(cls, result: sl.Result) -> bool:
        return bool(select_plot_dims(result.scores))

    @classmethod
    def get_tab_label(cls, state: State) -> str:
        plot_dims = select_plot_dims(state.result.scores) if state.result else []
        if state.result and plot_dims and is_time_coordinate(state.result.scores[plot_dims[0]]):
            return "Along time"
        return f"Along {plot_dims[0]}" if len(plot_dims) == 1 else "Map"

    def build(self) -> Sequence[widgets.Widget]:
        self.plot = self.create_linked_plot()
        self.plot.find_lasso_rows = lambda polygon: self._field.find_lasso_rows(polygon)
        self.observe_control(self.plot, self._on_zoom, "viewport")
        self.help_text = TextBlock(css_classes="sl-help")
        return [self.plot, self.help_text]

    def draw(self, changed: set[str]) -> None:
        if "overview" in changed:
            self._field = ScoreField(self.result.scores)
            self.plot.show_figure(self._field.plot(self.result.threshold))
        self._update_marks()
        self.plot.selected = self.selected_positions

    def _on_zoom(self, viewport: list[float | None]) -> None:
        self._field.set_viewport(viewport)
        with self.plot.hold_sync():
            self.plot.update_sources(**self._field.get_source_data())
            self._update_marks()

    def _update_marks(self) -> None:
        self.plot.update_sources(
            flagged=self._field.get_flagged_data(self.result.threshold),
            current_row=self._field.get_point_data(np.array([self.state.row])),
        )
        hint = "Click a point to explain it."
        if not self._field.marks_all_flags(self.result.threshold):
            hint = f"Only the highest of the flagged rows are marked. {hint}"
        if self._field.is_aggregated:
            hint = f"Each mark stands for the highest-scoring of several rows; zoom in to see more. {hint}"
        self.help_text.set_text(hint)
