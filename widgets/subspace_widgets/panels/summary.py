"""The summary line above the table of rows."""

from collections.abc import Sequence

import ipywidgets as widgets
from markupsafe import Markup

from subspace_lab.plots.style import format_method_name

from ..components import TextBlock, format_bullet_list, format_count
from ..panel import View


class SummaryPanel(View):
    """Summarize the result in one line, with the run's notes in a collapsed section.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import SummaryPanel
    >>> panel = SummaryPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Summary"
    tab_order = None
    watches = ("result", "notice")

    def build(self) -> Sequence[widgets.Widget]:
        self.summary_text = TextBlock()
        return [self.summary_text]

    def draw(self, changed: set[str]) -> None:
        result, overview = self.result, self.overview
        summary_items = []
        if result.truth is not None:
            true_positive_count = int((result.truth & result.flags).sum())
            summary_items.append(f"{true_positive_count:,} of {format_count(int(result.truth.sum()), 'known outlier')}")
        subspace_text = format_count(len(result.subspaces), "subspace")
        summary_items.append(f"{subspace_text} among {format_count(len(result.columns), 'attribute')}")
        method_name = format_method_name(result.method)
        summary_items.append(f"{method_name} on {overview.source_title}" if overview.source_title else method_name)
        if overview.elapsed_seconds is not None:
            summary_items.append(f"{overview.elapsed_seconds:.1f} s")
        flagged_text = f"{int(result.flags.sum()):,} of {format_count(result.sizes['rows'], 'row')} flagged"
        summary_html = Markup("<b>{}</b> · {}").format(flagged_text, " · ".join(summary_items))
        if self.state.notice:
            summary_html += Markup('<div class="sl-error" role="alert">{}</div>').format(self.state.notice)
        if result.notes:
            summary_html += Markup("<details><summary>{}</summary>{}</details>").format(
                format_count(len(result.notes), "note"), format_bullet_list(result.notes)
            )
        self.summary_text.set_text(summary_html)
