"""The Patterns tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

from ..components import TextBlock
from ..grid import Column, Grid
from ..panel import View


class PatternsPanel(View):
    """List the patterns among the flagged rows. A click selects a pattern's rows, and a second click all rows.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import PatternsPanel
    >>> panel = PatternsPanel(sl.detect(sl.planted(200, 4), "fullspace", share=0.05, progress=False))
    """

    title = "Patterns"
    tab_order = 15
    watches = ("overview", "result", "selection")

    def build(self) -> Sequence[widgets.Widget]:
        self.grid = Grid("Search patterns", self.wrap_handler)
        self.grid.on_row_click = self._on_pattern_click
        self.help_text = TextBlock(css_classes="sl-help")
        self._threshold = np.nan
        return [self.grid, self.help_text]

    def draw(self, changed: set[str]) -> None:
        result = self.result
        if "overview" in changed or result.threshold != self._threshold:
            self._patterns = result.group_outliers()
            self._threshold = result.threshold
            self._selections = [tuple(sorted(positions)) for positions in self._patterns["positions"]]
        reviewed_positions = result.reviews["position"]
        reviewed_counts = np.array([reviewed_positions.isin(selection).sum() for selection in self._selections])
        columns = [
            Column("pattern", self._patterns["description"].tolist(), "text"),
            Column("rows", self._patterns["count"].to_numpy(), "bar", "70px"),
            Column("reviewed", reviewed_counts, "number", "76px"),
        ]
        self.grid.set_rows(np.arange(len(self._patterns)), columns, keep_page=True)
        selection = self.state.selection
        self.grid.highlight_rows(self._selections.index(selection) if selection in self._selections else None)
        self.help_text.set_text(
            "Click a pattern to list only its rows."
            if self._selections
            else "No row is flagged, so there are no patterns."
        )

    def _on_pattern_click(self, pattern_index: int) -> None:
        selection = self._selections[pattern_index]
        if selection == self.state.selection:
            self.state.select_rows(())
        else:
            self.state.change(
                selection=selection, row=selection[np.argmax(np.asarray(self.result.row_scores[list(selection)]))]
            )
