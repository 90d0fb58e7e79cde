"""The in-process cluster, which the panels use if the notebook has no client."""

import logging
import threading
from contextlib import ExitStack

import dask.config
from distributed import Client, LocalCluster

from .._workarounds.dask_cluster import stop_http_servers
from .thread_backend import get_thread_count


class EmbeddedCluster:
    """Starts on the first `acquire`, and stops on the last `release` or when the process exits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0

    def acquire(self) -> Client:
        with self._lock:
            if self._reference_count == 0:
                with ExitStack() as exit_stack:
                    cluster = exit_stack.enter_context(_start_private_cluster())
                    # Entering the client as a context would make it this thread's current client.
                    self._client = Client(cluster, set_as_default=False)
                    exit_stack.callback(self._client.close)
                    self._exit_stack = exit_stack.pop_all()
            self._reference_count += 1
            return self._client

    def owns(self, client: Client) -> bool:
        """Whether `client` is this cluster's, whose worker shares the memory of this process."""
        return self._reference_count > 0 and client is self._client

    def release(self) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                self._exit_stack.close()


def _start_private_cluster() -> LocalCluster:
    """Listen on loopback only, with TLS and temporary keys: plain TCP would let any local user run code."""
    # The HTTP servers have no routes until they are stopped below.
    with dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}):
        cluster = LocalCluster(
            processes=False,  # the kernels release the GIL, and threads need not import or compile again
            n_workers=1,
            threads_per_worker=get_thread_count(),
            memory_limit=None,  # the worker would count the notebook's memory as its own, and pause
            host="127.0.0.1",
            protocol="tls://",
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        )
    cluster.sync(stop_http_servers, [cluster.scheduler, *cluster.workers.values()])
    return cluster


embedded_cluster = EmbeddedCluster()
