"""The Compare tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

import subspace_lab as sl
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.style import format_method_name

from ..components import TextBlock, create_box, create_button, format_bullet_list, set_button_busy, set_visible
from ..grid import Column, Grid
from ..panel import View
from ..request import LOAD_OPTIONS
from ..state import State

_DEFAULT_METHODS = ("Auto", "HiCS", "FullSpace")
_MEASURE_TITLES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "precision_at_n": "precision at n",
    "seconds": "seconds",
}


class ComparisonPanel(View):
    """Run several methods on the data of the last run, and compare them against its known outliers.

    It needs a result that was computed through its `State`, from data with a `truth` column.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ComparisonPanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = ComparisonPanel(state)
    >>> state.run()
    >>> state.wait()
    >>> state.close()
    """

    title = "Compare"
    tab_order = 100
    watches = ("overview", "busy", "comparison")

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        return bool(state.result and state.result.truth is not None and state.overview and state.overview.request)

    def build(self) -> Sequence[widgets.Widget]:
        self.method_checkboxes = {
            name: widgets.Checkbox(name in _DEFAULT_METHODS, description=format_method_name(name), indent=False)
            for name in sl.methods()
        }
        self.compare_button = create_button("Compare methods", self.wrap_handler(self._start_comparison), "sl-primary")
        self.grid = Grid("Search methods", self.wrap_handler)
        self.plot = LivePlot()
        self.notes_text = TextBlock()
        self._results_box = create_box("sl-stack", self.grid, self.notes_text, self.plot)
        help_text = TextBlock(
            "Each runs with its defaults, and is judged against the data's column of known outliers.", "sl-help"
        )
        return [
            create_box("sl-line sl-checks", *self.method_checkboxes.values()),
            create_box("sl-line", self.compare_button, help_text),
            self._results_box,
        ]

    def draw(self, changed: set[str]) -> None:
        comparison = self.state.comparison
        set_button_busy(self.compare_button, self.state.busy)
        set_visible(self._results_box, comparison is not None)
        if comparison is not None and changed != {"busy"}:
            run_table = comparison.table
            columns = [
                Column("method", list(map(format_method_name, run_table["method"])), "text", 0.24),
                *(
                    Column(title, run_table[name].to_numpy(float), "bar", 0.19)
                    for name, title in _MEASURE_TITLES.items()
                ),
            ]
            self.grid.set_rows(np.arange(len(run_table)), columns)
            self.notes_text.set_text(format_bullet_list(reason for reason in run_table["refused"].dropna() if reason))
            self.plot.show_figure(comparison.plot("roc_auc", "average_precision"))

    def _start_comparison(self) -> None:
        request = self.overview.request
        assert request
        options = request.select_numeric_options(LOAD_OPTIONS, self.result.categories)
        options["methods"] = [name for name, checkbox in self.method_checkboxes.items() if checkbox.value]
        self.state.start_task(
            lambda client: sl.Run.of(sl.compare, request.source.load(), client=client, **options),
            lambda comparison: self.state.change(comparison=comparison),
        )
