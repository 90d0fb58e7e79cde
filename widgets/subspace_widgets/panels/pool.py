"""The Pool tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.pool import get_highlight_masks, plot_pool
from subspace_lab.plots.style import format_row_labels, join_names, truncate_text

from ..components import TextBlock, format_count
from ..panel import View


class PoolPanel(View):
    """Show how `RefOut` refines the current row's subspace from its pool of random subspaces.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import PoolPanel
    >>> panel = PoolPanel(sl.detect(sl.planted(200, 4), "refout", progress=False))
    """

    title = "Pool"
    tab_order = 60
    watches = ("overview", "row")

    @classmethod
    def supports_result(cls, result: sl.Result) -> bool:
        return "pool" in result.details

    def build(self) -> Sequence[widgets.Widget]:
        self.description_text = TextBlock()
        self.plot = LivePlot()
        return [self.description_text, self.plot]

    def draw(self, changed: set[str]) -> None:
        result, row_position = self.result, self.state.row
        assert row_position is not None
        trace = result.trace(row_position)
        attribute_mask, member_mask = get_highlight_masks(trace)
        refined_names = self._format_attributes(trace["refined"])
        highlighted_names = self._format_attributes(attribute_mask)
        final_names = truncate_text(
            join_names(self.overview.get_rows(np.array([row_position]))["attributes"].item()), 120
        )
        member_count = int(member_mask.sum())
        description = Markup(
            "For <b>{}</b>, the pool proposes <b>{}</b>. Of its {}, {} {} {}. "
            "This is one step of the search: the row is then scored in the subspaces proposed for all top rows. "
            "{}"
        ).format(
            format_row_labels(result.get_labels(np.array([row_position])))[0],
            refined_names or "no attributes",
            format_count(len(member_mask), "random subspace"),
            member_count,
            "contains" if member_count == 1 else "contain",
            "this proposal" if highlighted_names == refined_names else f"its most telling part, {highlighted_names}",
            Markup("In the end, it is explained by <b>{}</b>.").format(final_names) if final_names else "",
        )
        self.description_text.set_text(description)
        self.plot.show_figure(plot_pool(trace, result.columns))

    def _format_attributes(self, attribute_mask: np.ndarray) -> str:
        return truncate_text(join_names(self.result.names(np.flatnonzero(attribute_mask))), 120)
