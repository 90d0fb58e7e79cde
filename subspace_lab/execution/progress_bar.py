"""Displays progress in a terminal or a notebook."""

import sys
from collections.abc import Callable
from typing import Any

lazy from tqdm import tqdm

from ..errors import InputError
from .progress import Progress

type Listener = Callable[[Progress], None]

_DISPLAY_DELAY = 1.0  # seconds before the bar, or the notice about missing workers, appears
_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n:,}/{total:,}{postfix}"
_NOTICES_BY_STATE = {
    "compiling": "subspace_lab: compiling for this processor; later runs start at once.",
    "waiting for workers": "subspace_lab: waiting for workers; the run goes on when one joins the cluster.",
}


def create_progress_listeners(progress: bool | Listener | None) -> list[Listener]:
    """Create the listeners that `detect`'s `progress=` specifies."""
    if callable(progress):
        return [progress]
    if progress is None:
        return [_ProgressDisplay(show_bar="ipykernel" in sys.modules or sys.stderr.isatty())]
    if not isinstance(progress, bool):
        raise InputError(f"progress must be True, False, None or a function of one event, not {progress!r}.")
    return [_ProgressDisplay(show_bar=True)] if progress else []


class _ProgressDisplay:
    """Prints once why a run is blocked, and draws a bar on stderr during a long run."""

    def __init__(self, show_bar: bool) -> None:
        self._show_bar = show_bar
        self._pending_notices = dict(_NOTICES_BY_STATE)
        self._bar: Any = None

    def __call__(self, progress: Progress) -> None:
        is_long_run = progress.elapsed >= _DISPLAY_DELAY
        if progress.state in ("finished", "cancelled", "failed"):
            self._close_bar()
        elif progress.state in self._pending_notices and (is_long_run or progress.state == "compiling"):
            self._close_bar()
            print(self._pending_notices.pop(progress.state), file=sys.stderr, flush=True)
        elif self._show_bar and is_long_run:
            self._draw_bar(progress)

    def _draw_bar(self, progress: Progress) -> None:
        if self._bar is None:
            bar_class = type("Bar", (tqdm,), {"monitor_interval": 0})  # the monitor thread would outlive the run
            self._bar = bar_class(desc=progress.stage, total=1, leave=False, miniters=0, bar_format=_BAR_FORMAT)
        status_text = f"{tqdm.format_interval(progress.elapsed)} so far"
        if progress.state != "running":
            status_text += f", {progress.state}"
        elif progress.remaining is not None:
            status_text += f", {tqdm.format_interval(progress.remaining)} left in this stage"
        self._bar.desc, self._bar.postfix = progress.stage, status_text
        self._bar.n, self._bar.total = progress.done, max(progress.total, 1)
        self._bar.update(0)  # redraws at most ten times per second

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
