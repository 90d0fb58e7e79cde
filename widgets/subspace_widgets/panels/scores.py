"""The Threshold tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np

from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.scores import ScoreHistogram

from ..components import TextBlock, create_box, create_button, create_field, format_count
from ..panel import View


class ScoresPanel(View):
    """Plot the histogram of the scores, with a slider that sets the threshold for flagging.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ScoresPanel
    >>> panel = ScoresPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Threshold"
    tab_order = 20
    watches = ("overview", "result", "row")

    def build(self) -> Sequence[widgets.Widget]:
        self.plot = LivePlot()
        self.count_text = TextBlock(css_classes="sl-help")
        self.slider = self.observe_control(widgets.FloatSlider(), self._on_slider_moved)
        reset_button = create_button(
            "Reset", self.wrap_handler(lambda: self._set_threshold(self.overview.initial_threshold)), "sl-small"
        )
        return [
            self.plot,
            create_box("sl-line sl-choice", create_field("Flag scores above", self.slider), reset_button),
            self.count_text,
        ]

    def draw(self, changed: set[str]) -> None:
        result, slider = self.result, self.slider
        if "overview" in changed:
            self._histogram = ScoreHistogram(result.row_scores, self.overview.initial_threshold)
            self.plot.show_figure(self._histogram.plot(result.threshold))
            min_score, max_score = map(float, self._histogram.bin_edges[[0, -1]])
            self._decimal_count = 3 - round(np.log10(max_score - min_score))
            step_size = 10.0**-self._decimal_count
            with slider.hold_trait_notifications():
                slider.min = min_score // step_size * step_size
                slider.max = max_score + step_size
                slider.step = step_size
            slider.readout_format = f".{max(self._decimal_count, 0)}f"
            # Scores on disk are too slow to count during a drag.
            slider.continuous_update = isinstance(result.row_scores, np.ndarray)
        slider.value = result.threshold
        row_score = float(result.row_scores[self.state.row])
        self.plot.update_sources(**self._histogram.get_source_data(result.threshold, row_score))
        if "result" in changed:
            flagged_count = int(result.flags.sum())
            percentage = 100 * flagged_count / result.sizes["rows"]
            self.count_text.set_text(
                f"{format_count(flagged_count, 'row')} ({percentage:.3g}%) flagged, in exports too."
            )

    def _on_slider_moved(self, slider_value: float) -> None:
        # The front end rounds an assigned value to the nearest step, and reports that as a change.
        if abs(slider_value - self.result.threshold) > 0.75 * self.slider.step:
            self._set_threshold(round(slider_value, self._decimal_count))

    def _set_threshold(self, threshold: float) -> None:
        self.state.change(result=self.result.with_threshold(threshold))
