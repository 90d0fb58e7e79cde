"""Progress events, and the measurement of a stage's progress."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

type State = Literal["running", "compiling", "waiting for workers", "finished", "cancelled", "failed"]


@dataclass(frozen=True)
class Progress:
    """A snapshot of a run's progress, as `Run.progress` returns it and a `progress=` callback receives it.

    Attributes
    ----------
    stage : str
        The current stage, such as "reading" or "scoring rows".
    done, total : int
        The completed and the total work of the stage, in its own units, such as subspaces or rows.
    best : tuple of (tuple, float)
        The attributes and the quality of the best subspaces so far, best first.
    state : {"running", "compiling", "waiting for workers", "finished", "cancelled", "failed"}
        What the run is doing, or how it ended.
    elapsed : float
        The seconds since the run started.
    remaining : float or None
        The estimated seconds left in this stage.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> events = []
    >>> result = sl.detect(sl.planted(200, 4), "fullspace", progress=events.append)
    >>> events[-1].state
    'finished'
    """

    stage: str = "starting"
    done: int = 0
    total: int = 0
    best: tuple[tuple[tuple[Hashable, ...], float], ...] = ()
    state: State = "running"
    elapsed: float = 0.0
    remaining: float | None = None


class StageMeter:
    """Counts a stage's completed work, and estimates the remaining time."""

    def __init__(self, stage: str, total_size: int) -> None:
        self._stage, self._total_size, self._done_size = stage, total_size, 0
        self._first_result_time: float | None = None
        self._timed_size = 0

    def record_restored(self, task_size: int) -> None:
        self._done_size += int(task_size)

    def record_computed(self, task_size: int) -> None:
        self._done_size += int(task_size)
        # The rate is measured from the first result on, because its latency includes queueing and compilation.
        if self._first_result_time is None:
            self._first_result_time = time.monotonic()
        else:
            self._timed_size += int(task_size)

    def get_progress_fields(self) -> dict[str, Any]:
        remaining_seconds = None
        if self._first_result_time is not None and self._timed_size:
            seconds_per_unit = (time.monotonic() - self._first_result_time) / self._timed_size
            remaining_seconds = seconds_per_unit * (self._total_size - self._done_size)
        return {
            "stage": self._stage,
            "done": self._done_size,
            "total": self._total_size,
            "remaining": remaining_seconds,
        }
