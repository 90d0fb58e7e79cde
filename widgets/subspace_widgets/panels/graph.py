"""The Graph tab."""

from collections.abc import Sequence

import ipywidgets as widgets

import subspace_lab as sl
from subspace_lab.plots import graph
from subspace_lab.plots.live import LivePlot

from ..components import TextBlock
from ..panel import View


class GraphPanel(View):
    """Plot the correlation graph of a `FourS` result, with its cliques.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import GraphPanel
    >>> panel = GraphPanel(sl.detect(sl.planted(200, 4), "fours", progress=False))
    """

    title = "Graph"
    tab_order = 70
    watches = ("overview",)

    @classmethod
    def supports_result(cls, result: sl.Result) -> bool:
        return "edges" in result.details

    def build(self) -> Sequence[widgets.Widget]:
        self.plot = LivePlot()
        help_text = (
            "Lines join the most correlated attributes. 4S merges the cliques of this graph into its subspaces. "
            "If a name has no room, point at its dot or zoom in."
        )
        return [self.plot, TextBlock(help_text, "sl-help")]

    def draw(self, changed: set[str]) -> None:
        self.plot.show_figure(graph.plot(self.result))
