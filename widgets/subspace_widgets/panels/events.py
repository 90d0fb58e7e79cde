"""The Events tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np
import pandas as pd

from subspace_lab.plots.style import format_row_labels, join_names

from ..components import TextBlock, set_visible
from ..grid import Column, Grid
from ..panel import View
from ..state import State
from .traces import TracesPanel


class EventsPanel(View):
    """List the events of a time series: runs of adjacent flagged steps. A click opens an event's traces.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import EventsPanel
    >>> from subspace_widgets import demos
    >>> panel = EventsPanel(sl.detect(demos.sensors(days=4), "fullspace", progress=False))
    """

    title = "Events"
    tab_order = 40
    watches = ("result",)

    @classmethod
    def is_applicable(cls, state: State) -> bool:
        return state.overview is not None and state.overview.has_events

    def build(self) -> Sequence[widgets.Widget]:
        self.grid = Grid("Search events", self.wrap_handler, page_size=6)
        self.grid.on_row_click = self._on_event_click
        self.help_text = TextBlock(css_classes="sl-help")
        self.traces_panel = TracesPanel(self.state)
        self._drawn_version: tuple = ()
        return [self.grid, self.help_text, self.traces_panel]

    def set_active(self, is_active: bool) -> None:
        super().set_active(is_active)
        self.traces_panel.set_active(is_active)
        set_visible(self.traces_panel, TracesPanel.is_applicable(self.state))

    def draw(self, changed: set[str]) -> None:
        if self._drawn_version == (self.overview, self.result.threshold):  # a review does not change the events
            return
        set_visible(self.traces_panel, TracesPanel.is_applicable(self.state))
        self._events = events = self.result.events().sort_values("score", ascending=False, kind="stable")
        self.grid.set_rows(np.arange(len(events)), create_event_columns(events))
        self.grid.highlight_rows(None)
        self.help_text.set_text(
            "Neighbouring flagged steps make one event. Click it to see its traces and explain its peak."
            if len(events)
            else "No step is flagged, so there are no events. Lower the threshold to see the strongest."
        )
        self._drawn_version = (self.overview, self.result.threshold)

    def _on_event_click(self, event_index: int) -> None:
        event = self._events.iloc[event_index]
        # Scores can be tied, as for a stuck sensor. The peak is the row whose label has the event's series and time.
        tied_positions = np.asarray(np.flatnonzero(self.result.row_scores == event["score"]))
        tied_labels = self.result.get_labels(tied_positions).to_frame(index=False).astype(object)
        peak_label = [*event.iloc[: event.index.get_loc("start")], event["peak"]]
        match_counts = tied_labels.isin(peak_label).sum(axis=1)
        self.grid.highlight_rows(event_index)
        self.state.change(row=int(tied_positions[match_counts.argmax()]), event=event)


def create_event_columns(events: pd.DataFrame) -> list[Column]:
    """Return the grid columns for the frame of `Result.events` or `Monitor.events`."""
    # The columns before "start" identify the series, such as a station.
    series_labels = events.iloc[:, : events.columns.get_loc("start")].astype(str)
    series_columns = []
    if series_labels.size:
        series_names = [join_names(labels) for labels in series_labels.to_numpy()]
        series_columns.append(Column(join_names(series_labels.columns), series_names, "text", 0.14))
    start_texts, end_texts = (format_row_labels(pd.Index(events[name])) for name in ("start", "end"))
    if "open" in events:
        end_texts = ["still open" if is_open else text for text, is_open in zip(end_texts, events["open"], strict=True)]
    descriptions = list(map(str, events.get("description", ())))
    variable_texts = list(map(join_names, events["variables"]))
    if "kind" in events:
        variable_texts = [f"{kind}: {text}" for kind, text in zip(events["kind"], variable_texts, strict=True)]
    return [
        *series_columns,
        Column("from, to", start_texts, "text", "122px", subtitles=end_texts),
        Column("steps", events["steps"].to_numpy(), "number", "52px"),
        Column("score", events["score"].to_numpy(), "bar", "56px"),
        Column("variables", variable_texts, "text", subtitles=descriptions),
    ]
