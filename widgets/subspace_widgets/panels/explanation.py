"""The explanation beside the table of rows."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

from subspace_lab.plots.explanation import create_explanation_scene, order_attributes, render_explanation_html

from ..components import TextBlock
from ..panel import View


class ExplanationPanel(View):
    """Explain the current row, with a sentence, its values and a plot.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ExplanationPanel
    >>> panel = ExplanationPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Explanation"
    tab_order = None
    watches = ("overview", "result", "row", "selection")

    def build(self) -> Sequence[widgets.Widget]:
        self.description_text = TextBlock()
        self.plot = self.create_linked_plot()
        self._is_flagged = False
        self.plot.find_lasso_rows = lambda polygon: self.find_rows_in_scatter(
            order_attributes(self.explanation), polygon
        )
        self.help_text = TextBlock(css_classes="sl-help")
        return [self.description_text, self.plot, self.help_text]

    def draw(self, changed: set[str]) -> None:
        row_position = self.state.row
        assert row_position is not None
        is_flagged = bool(self.result.row_scores[row_position] > self.result.threshold)
        if changed & {"overview", "row"} or is_flagged != self._is_flagged:
            self._is_flagged = is_flagged
            self.explanation = self.result.explain_at(row_position)
            self.description_text.set_text(render_explanation_html(self.explanation, is_flagged))
            if self.explanation.attributes:
                self.plot.show_scene(create_explanation_scene(self.explanation, selectable=True))
            else:
                self.plot.show_figure(None)
            self.help_text.set_text(self._format_sampling_note())
        self.plot.selected = self.selected_positions

    def _format_sampling_note(self) -> str:
        attributes, row_count = order_attributes(self.explanation), self.result.sizes["rows"]
        drawn_count = len(np.union1d(self.explanation.background_positions, [self.explanation.position]))
        if not attributes or drawn_count >= row_count:
            return ""
        lasso_scope = (
            "also selects the others" if self.overview.can_lasso_all_rows(attributes) else "selects only these"
        )
        return f"The plot shows {drawn_count:,} of {row_count:,} rows. The lasso {lasso_scope}."
