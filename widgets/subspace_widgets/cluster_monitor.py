"""A background thread that holds the workbench's connection to a Dask cluster, and polls its status."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import subspace_lab as sl

NOTEBOOK_CLIENT = "notebook"  # a target that requires the notebook's own client, with no fallback
_POLL_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class ClusterStatus:
    """A snapshot of the cluster. `kind` is `Connection.kind`, or empty while there is no connection."""

    kind: str = ""
    worker_count: int = 0
    thread_count: int = 0
    dashboard_url: str | None = None
    error: Exception | None = None


class ClusterMonitor(threading.Thread):
    """Connects to `target`, calls `on_status` at each change of status, and disconnects after `stop`."""

    def __init__(self, target: Any, on_status: Callable[[ClusterMonitor, ClusterStatus], None]) -> None:
        super().__init__(name="subspace-lab-cluster-monitor", daemon=True)
        self.target = target
        self.connection_future: Future[sl.Connection] = Future()
        self._on_status = on_status
        self._stop_requested = threading.Event()

    def run(self) -> None:
        try:
            if isinstance(self.target, str) and not self.target:
                raise sl.InputError("Enter the scheduler's address or file under Compute, and press Connect.")
            with sl.connect(None if self.target is NOTEBOOK_CLIENT else self.target) as connection:
                if self.target is NOTEBOOK_CLIENT and connection.kind == "embedded":
                    raise sl.InputError("The notebook has no Dask client. Create one in a cell, then press Connect.")
                self.connection_future.set_result(connection)
                self._poll_status(connection)
        except Exception as error:
            self._on_status(self, ClusterStatus(error=error))
            if not self.connection_future.done():
                self.connection_future.set_exception(error)

    def stop(self) -> None:
        """Ask the thread to disconnect and exit, without waiting for it."""
        self._stop_requested.set()

    def _poll_status(self, connection: sl.Connection) -> None:
        previous_status = None
        while not self._stop_requested.is_set():
            status = ClusterStatus(connection.kind, connection.workers, connection.threads, connection.dashboard_link)
            if status != previous_status:
                self._on_status(self, status)
                previous_status = status
            self._stop_requested.wait(_POLL_INTERVAL_SECONDS)
