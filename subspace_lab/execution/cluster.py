"""Connects to a `distributed` cluster: the user's own, or the embedded one."""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import dask.config
from dask.utils import parse_timedelta
from distributed import Client
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError
from distributed.deploy import Cluster

from .._workarounds.dask_cluster import fetch_scheduler_info, has_dashboard
from ..errors import ClusterError, InputError, translate_resource_errors
from .active_client import get_active_client
from .embedded import embedded_cluster
from .serialization import COMPILING_METRIC
from .versions import validate_scheduler_python

type ConnectionKind = Literal["embedded", "client", "address"]

_REFRESH_INTERVAL = 0.25  # seconds between requests for the scheduler's information
_MAX_CONNECT_TIMEOUT = 10  # seconds
_SAMPLED_WORKER_COUNT = 8  # workers whose details each request returns
_CLUSTER_LOST_MESSAGE = (
    "The Dask cluster was lost, or cancelled the run's tasks. Restart it and run again; with checkpoint= a run resumes."
)


@translate_resource_errors("connecting to the cluster")
def connect(target: Any = None) -> Connection:
    """Open a connection to a Dask cluster, which several runs can use.

    Parameters
    ----------
    target : Client, Cluster, Connection, str or path, optional
        A Dask client or cluster, a scheduler's address, or a scheduler file. "embedded" selects a cluster inside
        this process, which runs until its last connection closes. The default is the active client, or else the
        embedded cluster.

    Returns
    -------
    Connection
        Pass it as `client=`. Close it, or use it as a context manager.

    Raises
    ------
    InputError
        If `target` is none of these, or is a closed client.
    ClusterError
        If the scheduler is unreachable, or runs another minor version of Python.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> with sl.connect("embedded") as connection:
    ...     print(connection.kind, connection.workers)
    embedded 1
    """
    if isinstance(target, Connection):
        target = target.client
    if target is None:
        target = get_active_client()
    if target is None or (isinstance(target, str) and target == "embedded"):
        return Connection(embedded_cluster.acquire(), "embedded", embedded_cluster.release)
    if isinstance(target, Client):
        if target.status == "connecting" and not target.asynchronous:  # it has lost its scheduler
            raise ClusterError(_CLUSTER_LOST_MESSAGE)
        if target.status != "running" or target.asynchronous:
            raise InputError("The Dask client is closed or asynchronous. Pass a running, blocking Client.")
        return Connection(target, "client", lambda: None)
    client = _create_client(target)
    return Connection(client, "address", client.close)


def _create_client(target: Any) -> Client:
    if isinstance(target, str | os.PathLike) and Path(target).expanduser().is_file():
        address: Any = _read_scheduler_address(Path(target).expanduser())
    elif isinstance(target, Cluster) or (isinstance(target, str) and re.search(r"://|:\d+$", target)):
        address = target
    else:
        raise InputError(
            f"client={target!r} is not a Dask client, a scheduler address or an existing scheduler file. "
            "Pass one of these, such as tls://10.0.0.5:8786."
        )
    configured_timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        return Client(address, set_as_default=False, timeout=min(configured_timeout, _MAX_CONNECT_TIMEOUT))
    except (OSError, RuntimeError, TypeError, ValueError, KeyError) as error:
        error_type = ClusterError if isinstance(error, OSError) else InputError  # else a bad address or TLS setting
        cause_text = " ".join(str(error).split()).rstrip(".")
        raise error_type(
            f"Cannot reach the Dask scheduler {target}: {cause_text}. "
            "Check that it is running and, for tls://, that Dask's configuration names its keys."
        ) from error


def _read_scheduler_address(scheduler_file: Path) -> str:
    try:
        return str(json.loads(scheduler_file.read_bytes())["address"])
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{scheduler_file} contains no scheduler address. "
            "Pass the file that `dask scheduler --scheduler-file` wrote."
        ) from None


def raise_if_disconnected(client: Client) -> None:
    """Raise `ClusterError` if `client` is closed, or is reconnecting, which cancels its tasks."""
    if client.status != "running":
        raise ClusterError(_CLUSTER_LOST_MESSAGE)


@contextmanager
def translate_connection_errors(client: Client) -> Iterator[None]:
    """Raise `ClusterError` for a lost scheduler. A disconnected client's methods raise errors of many types."""
    try:
        yield
    except Exception as error:
        if isinstance(error, CommClosedError | FutureCancelledError) or client.status != "running":
            raise ClusterError(_CLUSTER_LOST_MESSAGE) from error
        raise


def schedule_coroutine(client: Any, coroutine: Coroutine) -> Future:
    """Run `coroutine` on the client's event loop."""
    return asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)


class Connection:
    """An open connection to a Dask cluster. Create one with `connect`.

    Attributes
    ----------
    client : distributed.Client
        The underlying client.
    kind : {"embedded", "client", "address"}
        Whether the cluster is the embedded one, belongs to the user's client, or was reached by its address.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> with sl.connect("embedded") as connection:
    ...     connection.client.submit(abs, -1).result()
    1
    """

    def __init__(self, client: Client, kind: ConnectionKind, on_close: Callable[[], object]) -> None:
        self.client = client
        self.kind = kind
        self._on_close: Callable[[], object] | None = on_close
        try:
            with translate_connection_errors(client):
                client.sync(validate_scheduler_python, client)
                self._scheduler_info: dict[str, Any] = client.scheduler_info()
        except BaseException:
            self.close()
            raise
        self._last_refresh_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Connection: {self.kind}, {self.workers} workers, {self.threads} threads>"

    @property
    def workers(self) -> int:
        """The most recent count of workers. Reading it requests a new count, and never blocks."""
        return self._get_scheduler_info().get("n_workers", 0)

    @property
    def threads(self) -> int:
        """The most recent count of all workers' threads."""
        return self._get_scheduler_info().get("total_threads", 0)

    @property
    def compiling(self) -> bool:
        """Whether one of the first eight workers is compiling a kernel."""
        return any(worker["metrics"].get(COMPILING_METRIC) for worker in self._get_sampled_workers())

    @property
    def paused(self) -> bool:
        """Whether the first eight workers are all idle because Dask has paused them for their memory use."""
        sampled_workers = self._get_sampled_workers()
        return bool(sampled_workers) and all(
            worker["status"] == "paused" and not worker["metrics"].get("task_counts", {}).get("executing")
            for worker in sampled_workers
        )

    @cached_property
    def dashboard_link(self) -> str | None:
        """The URL of Dask's dashboard, or None. The embedded cluster has none, because any local user could read it."""
        if self.kind == "embedded" or not has_dashboard(self.client):
            return None
        direct_link = self.client.dashboard_link
        url_parts = urlsplit(direct_link)
        hub_prefix = os.environ.get("JUPYTERHUB_SERVICE_PREFIX")  # Binder sets it too
        has_default_link = dask.config.get("distributed.dashboard.link").startswith("{scheme}://{host}:{port}")
        is_local = self.client.cluster is not None or url_parts.hostname in ("127.0.0.1", "localhost")
        if hub_prefix and is_local and has_default_link and find_spec("jupyter_server_proxy"):
            return f"{hub_prefix}proxy/{url_parts.port}{url_parts.path}"
        return direct_link

    def close(self) -> None:
        """Release the cluster. A client that was passed to `connect`, or was active, stays open.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> connection = sl.connect("embedded")
        >>> connection.close()
        """
        on_close, self._on_close = self._on_close, None
        if on_close:
            on_close()

    def _get_sampled_workers(self) -> list[dict[str, Any]]:
        return list(self._get_scheduler_info().get("workers", {}).values())

    def _get_scheduler_info(self) -> dict[str, Any]:
        if self.client.status != "running":
            return {}
        if time.monotonic() - self._last_refresh_time > _REFRESH_INTERVAL:
            self._last_refresh_time = time.monotonic()
            schedule_coroutine(self.client, self._refresh_scheduler_info())
        return self._scheduler_info

    async def _refresh_scheduler_info(self) -> None:
        self._scheduler_info = await fetch_scheduler_info(self.client, _SAMPLED_WORKER_COUNT)
