"""Tasks, and the interface of the backends that run them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import Cancelled, ClusterError
from .progress import State

# The backend sets this to a function that tells whether the current task has been cancelled.
cancellation_check: ContextVar[Callable[[], bool]] = ContextVar("cancellation_check", default=lambda: False)


class MissingWorkerFileError(ClusterError):
    """A task needs a file that its worker does not see."""


def raise_if_cancelled() -> None:
    """Call this between the steps of a long task, because no scheduler can interrupt a running thread."""
    if cancellation_check.get()():
        raise Cancelled("The run was cancelled.")


@dataclass(frozen=True, eq=False)
class Call:
    """`function(*arguments)`. An argument that is itself a `Call` is replaced by its value, which is computed once."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> Any:
        raise TypeError("A shared value must be a direct argument of a task, not part of another object.")


def fetch_persisted_chunk(future: Any) -> Any:
    """Fetch a chunk that the user has persisted on a cluster. On that cluster it becomes a plain dependency."""
    return future.result()


class Backend(Protocol):
    """Threads or a cluster. Only the thread that drives the run calls these methods."""

    def poll_state(self) -> State:
        """Return "running", "compiling" or "waiting for workers". Raises `ResourceError` if no task can finish."""

    def get_window_size(self, stage: str) -> int:
        """Return how many of the stage's tasks may be submitted and not yet consumed."""

    def submit_calls(self, stage: str, calls: Sequence[Call]) -> list[Future]:
        """Queue `calls`, or a prefix of them, without waiting."""

    def cancel_futures(self, futures: Sequence[Future]) -> None:
        """Cancel these tasks."""

    def close(self, wait: bool) -> None:
        """Release the run's resources. If `wait` is true, also wait for running tasks."""
