"""The Monitor tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.arrivals import create_arrivals_scene
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.locations import format_location
from subspace_lab.plots.style import format_number

from ..components import (
    TextBlock,
    create_box,
    create_button,
    create_field,
    format_bullet_list,
    format_count,
    format_error,
    set_visible,
)
from ..follower import FollowStatus
from ..grid import Grid
from ..panel import View
from .events import create_event_columns


class MonitorPanel(View):
    """Follow a growing file, or a directory of new files, and judge its rows against the result.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import MonitorPanel
    >>> panel = MonitorPanel(sl.detect(sl.planted(200, 4), progress=False))
    """

    title = "Monitor"
    tab_order = 105
    watches = ("follow_status",)

    def build(self) -> Sequence[widgets.Widget]:
        self.path_input = widgets.Text(placeholder="such as logs/rig.csv")
        self.start_button = create_button("Start", self.wrap_handler(self._start_following), "sl-primary")
        self.stop_button = create_button("Stop", self.wrap_handler(self.state.stop_following))
        self.status_text = TextBlock()
        self.plot = LivePlot()
        self.grid = Grid("Search events", self.wrap_handler, page_size=6)
        path_field = create_field("Growing file, or directory of new files", self.path_input)
        controls_box = create_box("sl-line sl-choice", path_field, self.start_button, self.stop_button)
        return [controls_box, self.status_text, self.plot, self.grid]

    def draw(self, changed: set[str]) -> None:
        status = self.state.follow_status
        is_running = status is not None and status.is_running
        self.start_button.disabled = self.path_input.disabled = is_running
        self.stop_button.disabled = not is_running
        has_rows = status is not None and status.row_count > 0
        set_visible(self.plot, has_rows)
        set_visible(self.grid, has_rows)
        if status is None:
            self.status_text.set_text("New rows are judged against this result, so run it on a good period first.")
            return
        self.status_text.set_text(_format_status(status))
        if status.events is not None and has_rows:
            self.plot.show_scene(
                create_arrivals_scene(status.scores, status.labels, status.row_count, status.threshold)
            )
            latest_events = status.events.iloc[::-1]
            self.grid.set_rows(np.arange(len(latest_events)), create_event_columns(latest_events), keep_page=True)

    def _start_following(self) -> None:
        if not self.path_input.value.strip():
            raise sl.InputError("Enter the path of a file or a directory.")
        self.state.follow(self.path_input.value.strip())


def _format_status(status: FollowStatus) -> Markup:
    if status.error:
        return format_error(status.error)
    if np.isnan(status.threshold):
        return Markup("Preparing…")
    summary_items = [f"{status.flagged_count:,} of {format_count(status.row_count, 'new row')} flagged"]
    if status.events is not None:
        summary_items.append(f"{format_count(len(status.events), 'event')}, {status.events['open'].sum():,} open")
    summary_items.append(f"threshold {format_number(status.threshold, 3)}")
    heading = "Following" if status.is_running else "Stopped following"
    summary_html = Markup("<b>{} {}</b> · {}").format(heading, format_location(status.path), " · ".join(summary_items))
    return summary_html + format_bullet_list([*status.notes, *status.warnings])
