"""A background thread that judges the new rows of a file or directory against a result."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

import subspace_lab as sl
from subspace_lab.plots.style import format_row_labels

RECENT_ROW_COUNT = 2000
_RECENT_WARNING_COUNT = 5
_UPDATE_INTERVAL_SECONDS = 0.2  # the Jupyter server drops messages that exceed its rate limit


@dataclass(frozen=True)
class FollowStatus:
    """A snapshot of a `Follower`. `scores` and `labels` are those of the latest rows, in order of arrival."""

    path: str
    is_running: bool = True
    threshold: float = np.nan  # NaN until the monitor is fitted
    row_count: int = 0
    flagged_count: int = 0
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    labels: tuple[str, ...] = ()
    events: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: Exception | None = None


class Follower(threading.Thread):
    """Follows `path`, and calls `on_status` after each batch of rows, until `stop`."""

    def __init__(self, result: sl.Result, path: str, on_status: Callable[[Follower, FollowStatus], None]) -> None:
        super().__init__(name="subspace-lab-follower", daemon=True)
        self.status = FollowStatus(path)
        self._result = result
        self._on_status = on_status
        self._stop_requested = threading.Event()

    def run(self) -> None:
        logger, warning_handler = logging.getLogger("subspace_lab"), _WarningHandler(self)
        logger.addHandler(warning_handler)
        try:
            monitor = self._result.create_monitor()
            self._publish(threshold=monitor.threshold, notes=monitor.notes)
            for batch in monitor.follow(self.status.path, self._stop_requested):
                self._publish_batch(batch, monitor.events())
                self._stop_requested.wait(_UPDATE_INTERVAL_SECONDS)
        except Exception as error:
            self._publish(is_running=False, error=error)
        else:
            self._publish(is_running=False)
        finally:
            logger.removeHandler(warning_handler)

    def stop(self) -> None:
        """Ask the thread to exit, without waiting for it."""
        self._stop_requested.set()

    def add_warning(self, message: str) -> None:
        self._publish(warnings=(*self.status.warnings, message)[-_RECENT_WARNING_COUNT:])

    def _publish_batch(self, batch: sl.Result, events: pd.DataFrame) -> None:
        status, batch_scores = self.status, np.asarray(batch.row_scores)
        batch_labels = format_row_labels(batch.get_labels(np.arange(len(batch_scores))[-RECENT_ROW_COUNT:]))
        self._publish(
            row_count=status.row_count + len(batch_scores),
            flagged_count=status.flagged_count + int(batch.flags.sum()),
            scores=np.concatenate([status.scores, batch_scores])[-RECENT_ROW_COUNT:],
            labels=(*status.labels, *batch_labels)[-RECENT_ROW_COUNT:],
            events=events,
        )

    def _publish(self, **new_values: Any) -> None:
        self.status = replace(self.status, **new_values)
        self._on_status(self, self.status)


class _WarningHandler(logging.Handler):
    """Passes on the warnings that `Monitor.follow` logs for lines and files that it cannot read."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(logging.WARNING)
        self._follower = follower
        self.addFilter(lambda record: record.thread == follower.ident)

    def emit(self, record: logging.LogRecord) -> None:
        self._follower.add_warning(record.getMessage())
