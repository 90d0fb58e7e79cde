"""The Run and Cancel buttons, and the progress display."""

from collections.abc import Sequence
from datetime import timedelta

import ipywidgets as widgets
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.subspaces import create_ranking_scene

from ..components import TextBlock, create_box, create_button, format_error, set_visible
from ..panel import Panel

_PLOT_DELAY_SECONDS = 0.4  # in a shorter run, the plot would only flicker
_PAUSE_MESSAGES = {
    "compiling": Markup("<b>Compiling</b> for this processor. Later runs start at once."),
    "waiting for workers": Markup("<b>Waiting for workers.</b> The run goes on when one joins the cluster."),
}


class RunPanel(Panel):
    """Start and cancel a run, and show its progress and its best subspaces so far.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import RunPanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = RunPanel(state)
    >>> state.run()
    >>> state.wait()
    >>> state.close()
    """

    title = "Run"
    watches = ("busy", "progress", "error")

    def build(self) -> Sequence[widgets.Widget]:
        self.run_button = create_button("Run", self.state.run, "sl-primary", icon="play")
        self.cancel_button = create_button("Cancel", self._on_cancel_click, icon="stop")
        self.button_box = create_box("sl-line sl-actions", self.run_button, self.cancel_button)
        self.status_text = TextBlock()
        self.plot = LivePlot()
        self._plotted_subspaces: tuple = ()
        return [self.button_box, self.status_text, self.plot]

    def draw(self, changed: set[str]) -> None:
        is_busy, error, progress = self.state.busy, self.state.error, self.state.progress
        self.run_button.disabled = is_busy
        if "busy" in changed:
            self.cancel_button.disabled = not is_busy
        if is_busy:
            self.status_text.set_text(_format_progress(progress, is_cancelling=self.cancel_button.disabled))
        elif isinstance(error, sl.Cancelled):
            self.status_text.set_text("Cancelled.")
        else:
            self.status_text.set_text(format_error(error) if error else "")
        if is_busy and progress.best and progress.elapsed > _PLOT_DELAY_SECONDS:
            if progress.best != self._plotted_subspaces:
                self._plotted_subspaces = progress.best
                self.plot.show_scene(create_ranking_scene(progress.best))
        elif self._plotted_subspaces:
            self._plotted_subspaces = ()
            self.plot.show_figure(None)
        set_visible(self.plot, bool(self._plotted_subspaces))

    def _on_cancel_click(self) -> None:
        self.state.cancel()
        self.cancel_button.disabled = True


def _format_progress(progress: sl.Progress, is_cancelling: bool) -> Markup:
    stage_html = Markup("<b>{}</b>").format(progress.stage[:1].upper() + progress.stage[1:])
    if progress.total:
        stage_html += f" · {progress.done:,} of {progress.total:,}"
    time_text = f"{_format_duration(progress.elapsed)} so far"
    if progress.remaining is not None and progress.remaining >= 1:
        time_text += f" · about {_format_duration(progress.remaining)} left in this stage"
    is_determinate = progress.total and progress.state == "running"
    return Markup('<div class="sl-meter"><span>{}</span><span>{}</span><progress {}></progress></div>').format(
        Markup("<b>Cancelling…</b>") if is_cancelling else _PAUSE_MESSAGES.get(progress.state, stage_html),
        time_text,
        Markup('value="{}" max="{}"').format(progress.done, progress.total) if is_determinate else "",
    )


def _format_duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
