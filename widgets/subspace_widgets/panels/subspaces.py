"""The Subspaces tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.projection import MAX_ATTRIBUTES, Layer, create_projection_scene
from subspace_lab.plots.style import GREY, ORANGE, RED, join_names

from ..components import TextBlock, create_box
from ..grid import Column, Grid
from ..overview import read_values
from ..panel import View


class SubspacesPanel(View):
    """List the subspaces by quality, and plot the rows in the selected one.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import SubspacesPanel
    >>> panel = SubspacesPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Subspaces"
    tab_order = 10
    watches = ("overview", "result", "subspace", "row", "selection")

    def build(self) -> Sequence[widgets.Widget]:
        self.grid = Grid("Search attributes", self.wrap_handler)
        self.plot = self.create_linked_plot()
        self.plot.find_lasso_rows = lambda polygon: self.find_rows_in_scatter(self.state.subspace, polygon)
        self.grid.on_row_click = lambda subspace_index: self.state.change(subspace=self._subspaces[subspace_index])
        self.help_text = TextBlock(css_classes="sl-help")
        return [create_box("sl-split", create_box("sl-stack", self.grid, self.help_text), self.plot)]

    def draw(self, changed: set[str]) -> None:
        result, subspace = self.result, self.state.subspace
        if "overview" in changed:
            self._update_grid(result)
        self.grid.highlight_rows(self._subspaces.index(subspace) if subspace in self._subspaces else None)
        self._update_hint()
        if not subspace:
            self.plot.show_figure(None)
            return
        attributes = subspace[:MAX_ATTRIBUTES]
        if changed & {"overview", "subspace"}:
            self._values = read_values(result, self.overview.positions, attributes)
        if changed != {"selection"}:
            self.plot.show_scene(create_projection_scene(self._create_layers(attributes), attributes, result.units))
        self.plot.selected = self.selected_positions

    def _update_grid(self, result: sl.Result) -> None:
        self._subspaces = result.subspaces["attributes"].tolist()
        subspace_indices = np.arange(len(self._subspaces))
        columns = [
            Column("rank", subspace_indices + 1, "number", 0.16),
            Column("attributes", [join_names(subspace) for subspace in self._subspaces], "text", 0.62),
            Column("quality", result.subspaces["quality"].to_numpy(), "bar", 0.22),
        ]
        self.grid.reset_sort_and_query()
        self.grid.set_rows(subspace_indices, columns)

    def _update_hint(self) -> None:
        hint = "Click a point to explain it, or draw around several to list them."
        if self.overview.sampling_note:
            hint += f" The plot shows {self.overview.sampling_note.lower()}"
            is_complete = self.overview.can_lasso_all_rows(self.state.subspace)
            hint += " The lasso also selects the others." if is_complete else " The lasso selects only these."
        self.help_text.set_text(hint if self._subspaces else "No attributes were found to depend on each other.")

    def _create_layers(self, attributes: tuple) -> list[Layer]:
        positions, row_positions = self.overview.positions, np.array([self.state.row])
        above_mask = self.overview.rows["score"].to_numpy() > self.result.threshold
        flagged_mask, other_mask = (mask & (positions != self.state.row) for mask in (above_mask, ~above_mask))
        row_values = read_values(self.result, row_positions, attributes)
        return [
            Layer("other rows", self._values[other_mask], GREY, positions=positions[other_mask]),
            Layer("flagged", self._values[flagged_mask], ORANGE, size=6, alpha=0.9, positions=positions[flagged_mask]),
            Layer("this row", row_values, RED, size=16, alpha=1, marker="diamond", positions=row_positions),
        ]
