"""The sensors' traces, below the list of events."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets
import numpy as np

from subspace_lab.plots import sensor_view
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.style import format_axis_title

from ..components import TextBlock, format_error
from ..panel import View
from ..state import State
from ..time_series import TimeSeries

_TRACE_COUNT = 3
_MIN_CONTEXT_STEPS = 24  # on each side of an event
_MAX_SERIES_CELLS = 100_000_000  # their scores stay in memory


class TracesPanel(View):
    """Map the cell scores of the current row's series by time and sensor, and plot the sensors that explain the row.

    Each trace has its predicted band and its flagged cells. A zoom reads the full data, down to single rows.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import TracesPanel, demos
    >>> panel = TracesPanel(sl.detect(demos.sensors(days=4), progress=False))
    """

    title = "Traces"
    tab_order = None
    watches = ("overview", "result", "row", "event")

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        result = state.result
        if result is None or not result.has_all_rows or len(result.categories) == len(result.columns):
            return False
        time_name = state.overview.time_name if state.overview else None
        return time_name is not None and result.scores[time_name].size * len(result.columns) <= _MAX_SERIES_CELLS

    def build(self) -> Sequence[widgets.Widget]:
        self.plot = self.observe_control(LivePlot(), lambda _: self._update_sources(), "viewport")
        self.plot.on_click(self.wrap_handler(self._on_map_click))
        self.help_text = TextBlock(css_classes="sl-help")
        self._series: TimeSeries | None = None
        self._flag_threshold = np.nan
        self._clicked_column: int | None = None
        self._traced_columns: list[int] = []
        self._is_loading_predictions = False
        return [self.plot, self.help_text]

    @property
    def series(self) -> TimeSeries:
        """The displayed series."""
        assert self._series
        return self._series

    def draw(self, changed: set[str]) -> None:
        row_position, event = self.state.row, self.state.event
        assert row_position is not None
        is_new_series = "overview" in changed or self.series.find_step(row_position) is None
        if is_new_series:
            self.help_text.set_text("Computing the cell scores…")
            self._series = TimeSeries(self.result, self.overview.time_name, row_position)
        if is_new_series or self.result.threshold != self._flag_threshold:
            self._flag_threshold = self.result.threshold
            self._cell_flags = self.series.select_steps(self.result.cell_flags)
        step = self.series.find_step(row_position) or 0
        viewport = [] if "overview" in changed else self.plot.viewport
        leading_columns = [] if self._clicked_column is None else [self._clicked_column]
        if event is not None and "event" in changed:
            event_steps = self._find_event_steps(event["start"], event["end"])
            viewport = self._get_event_viewport(event_steps)
            flag_counts = self._cell_flags[event_steps].sum(axis=0)
            score_sums = np.nansum(self.series.cell_scores[event_steps], axis=0)
            leading_columns = np.lexsort([-score_sums, -flag_counts]).tolist()
        elif viewport and not viewport[0] <= self.series.times[step] <= viewport[1]:
            half_width = (viewport[1] - viewport[0]) / 2
            viewport = [self.series.times[step] - half_width, self.series.times[step] + half_width]
        self._clicked_column = None
        with self.plot.hold_sync():
            if changed != {"result"}:
                self._show_figure(step, leading_columns, is_new_series)
            self.plot.viewport = viewport
            self._update_sources()

    def _find_event_steps(self, start: object, end: object) -> slice:
        time_labels = self.series.axis.labels[self.series.axis.order]
        first_step, last_step = np.flatnonzero((time_labels == start) | (time_labels == end))[[0, -1]]
        return slice(first_step, last_step + 1)

    def _get_event_viewport(self, event_steps: slice) -> list[float]:
        axis = self.series.axis
        context_steps = max(event_steps.stop - event_steps.start, _MIN_CONTEXT_STEPS)
        first_step = max(event_steps.start - context_steps, 0)
        return list(axis.get_extent(axis.order[first_step : event_steps.stop + context_steps]))

    def _show_figure(self, step: int, leading_columns: list[int], is_new_series: bool) -> None:
        result, cell_scores = self.result, self.series.cell_scores
        if is_new_series:
            peak_order = np.argsort(-np.fmax.reduce(cell_scores), kind="stable")
            self._mapped_columns = np.sort(peak_order[: sensor_view.MAX_MAP_ROWS])
            self._mapped_scores = cell_scores[:, self._mapped_columns].copy(order="F")  # each sensor is contiguous
        ranked_columns = dict.fromkeys([*leading_columns, *np.argsort(-cell_scores[step], kind="stable").tolist()])
        traced_columns = [index for index in ranked_columns if result.columns[index] not in result.categories]
        self._traced_columns = traced_columns[:_TRACE_COUNT]
        if is_new_series:
            sensor_names = list(map(str, result.names(self._mapped_columns)))
            self.plot.show_figure(
                sensor_view.plot_sensor_view(self.series.axis, sensor_names, len(self._traced_columns))
            )
        series_suffix = f" at {self.series.name}" if self.series.name else ""
        titles = [format_axis_title(name, result.units) + series_suffix for name in result.names(self._traced_columns)]
        self.plot.update_properties(sensor_view.get_title_properties(titles))

    def _get_visible_range(self) -> tuple[float, float]:
        viewport = self.plot.viewport
        return (viewport[0], viewport[1]) if viewport else self.series.axis.get_extent(self.series.axis.order)

    def _update_sources(self) -> None:
        series, (start, end) = self.series, self._get_visible_range()
        steps = series.axis.find_ranks(start, end)
        predictions = series.get_predictions(steps)
        source_data = {
            "map": sensor_view.get_map_data(series.times[steps], self._mapped_scores[steps], start, end),
            "current_row": {"x": series.times[series.positions == self.state.row]},
        }
        for trace_index, values in enumerate(series.read_values(self._traced_columns)):
            column_index = self._traced_columns[trace_index]
            prediction = None if predictions is None else predictions[:, column_index]
            trace = sensor_view.Trace(values[steps], self._cell_flags[steps, column_index], prediction)
            source_data |= sensor_view.get_trace_data(trace_index, trace, series.axis, series.axis.order[steps])
        self.plot.update_sources(**source_data)
        hints = ["Drag to zoom. Click the map to explain that step and trace that sensor."]
        if steps.stop - steps.start > series.max_predicted_steps:
            hints.append("The predicted band appears after a zoom.")
        elif predictions is None:
            hints.append("Computing the predicted band…")
            if not self._is_loading_predictions:
                self._is_loading_predictions = True
                self.state.run_in_thread("predictions", partial(self._load_predictions, series, steps))
        if len(self._mapped_columns) < len(self.result.columns):
            hints.append(f"The map has the {len(self._mapped_columns)} sensors with the highest scores.")
        self.help_text.set_text(" ".join(hints))

    def _load_predictions(self, series: TimeSeries, steps: slice) -> None:
        """Load the band without the state's lock, so that zooms are answered meanwhile, and then draw it."""
        try:
            series.load_predictions(steps)
        except Exception as error:
            self.error_text.set_text(format_error(error))
            return
        finally:
            self._is_loading_predictions = False
        with self.state.lock:
            if self.comm is not None and not self.state.is_closed:
                self._call_and_show_error(self._update_sources)

    def _on_map_click(self, pixel_index: int) -> None:
        map_row, bin_index = divmod(pixel_index, sensor_view.BIN_COUNT)
        series, (start, end) = self.series, self._get_visible_range()
        steps = series.axis.find_ranks(start, end)
        first_step, stop_step = (
            steps.start + np.array(sensor_view.bin_steps(series.times[steps], start, end))[:, bin_index]
        )
        if stop_step > first_step:
            bin_scores = np.nan_to_num(self._mapped_scores[first_step:stop_step, map_row], nan=-np.inf)
            self._clicked_column = int(self._mapped_columns[map_row])
            bin_flags = self._cell_flags[first_step:stop_step, self._clicked_column]
            self.state.change(row=int(series.positions[first_step + np.lexsort([bin_scores, bin_flags])[-1]]))
