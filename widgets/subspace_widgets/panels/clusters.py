"""The Clusters tab."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.style import join_names

from ..components import TextBlock, create_box, create_button, format_bullet_list, set_button_busy, set_visible
from ..form import ParameterForm
from ..grid import Column, Grid
from ..panel import View
from ..request import LOAD_OPTIONS
from ..state import State

_DBSCAN_SUBSPACE_COUNT = 10


class ClustersPanel(View):
    """Find subspace clusters in the data of the last run, list them, and plot the selected one.

    It loads the data again, so it needs a result that was computed through its `State`.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ClustersPanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = ClustersPanel(state)
    >>> state.run()
    >>> state.wait()
    >>> state.close()
    """

    title = "Clusters"
    tab_order = 90
    watches = ("overview", "busy", "clustering", "selection")

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        return state.overview is not None and state.overview.request is not None

    def build(self) -> Sequence[widgets.Widget]:
        self._method = sl.Clique()
        method_classes = {"CLIQUE": sl.Clique, "DBSCAN, in the best subspaces": sl.DBSCAN}
        self.method_form = ParameterForm(
            self, "Clustering", method_classes, self._method, self._set_method, collapsed=True
        )
        self.find_button = create_button("Find clusters", self.wrap_handler(self._start_clustering), "sl-primary")
        self.grid = Grid("Search attributes", self.wrap_handler)
        self.plot = self.create_linked_plot()
        self.notes_text = TextBlock()
        self.grid.on_row_click = self._on_cluster_click
        self._results_box = create_box("sl-split", self.grid, self.plot)
        return [self.method_form, create_box("sl-line", self.find_button, self.notes_text), self._results_box]

    def draw(self, changed: set[str]) -> None:
        clustering = self.state.clustering
        set_button_busy(self.find_button, self.state.busy)
        self.plot.selected = self.selected_positions
        if changed <= {"busy", "selection"}:
            return
        has_clusters = clustering is not None and len(clustering.clusters) > 0
        set_visible(self._results_box, has_clusters)
        if clustering is None:
            self.notes_text.set_text("")
        elif not has_clusters:
            self.notes_text.set_text(format_bullet_list(clustering.notes) or "No clusters were found.")
        else:
            self.notes_text.set_text(format_bullet_list(clustering.notes))
            cluster_indices = np.arange(len(clustering.clusters))
            columns = [
                Column("cluster", cluster_indices, "number", 0.2),
                Column(
                    "attributes", [join_names(subspace) for subspace in clustering.clusters["attributes"]], "text", 0.58
                ),
                Column("rows", clustering.clusters["size"].to_numpy(), "bar", 0.22),
            ]
            self.grid.set_rows(cluster_indices, columns)
            self._draw_cluster(0)

    def _set_method(self, method: Any) -> None:
        self._method = method

    def _draw_cluster(self, cluster_index: int) -> None:
        assert self.state.clustering
        self.grid.highlight_rows(cluster_index)
        self.plot.show_figure(self.state.clustering.plot(cluster_index))

    def _on_cluster_click(self, cluster_index: int) -> None:
        assert self.state.clustering
        self._draw_cluster(cluster_index)
        self.state.select_rows(self.state.clustering.positions[cluster_index])

    def _start_clustering(self) -> None:
        request = self.overview.request
        assert request
        if self.method_form.validation_error:
            return
        options = request.select_numeric_options((*LOAD_OPTIONS, "seed"), self.result.categories)
        if isinstance(self._method, sl.DBSCAN):
            subspaces = filter(self.result.categories.keys().isdisjoint, self.result.subspaces["attributes"])
            options["subspaces"] = list(subspaces)[:_DBSCAN_SUBSPACE_COUNT] or None
        self.state.start_task(
            lambda client: sl.Run.of(sl.cluster, request.source.load(), self._method, client=client, **options),
            lambda clustering: self.state.change(clustering=clustering),
        )
