"""Private calls into `distributed`. Each function's docstring gives its upstream issue and when to remove it."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from dask.task_spec import Task


def create_queued_task(key: Any, function: Callable[..., Any], *arguments: Any) -> Task:
    """Create a task that the scheduler queues for the next free thread of any worker.

    Without `_data_producer`, tasks accumulate on the one worker that holds their shared dependencies.
    Upstream: no known issue. Remove when `Task` has a public flag for root tasks.
    """
    return Task(key, function, *arguments, _data_producer=True)


def create_cancellation_check(worker: Any) -> Callable[[], bool]:
    """Create a function that tells whether the task on this thread of `worker` has been cancelled.

    Upstream: no known issue. Remove when a running task can query its state without the worker's state machine.
    """
    task_state = worker.state.tasks[worker.get_current_task()]
    return lambda: task_state.state == "cancelled"


async def stop_http_servers(servers: Iterable[Any]) -> None:
    """Close the unauthenticated HTTP ports, which schedulers and workers open even with no dashboard.

    Upstream: https://github.com/dask/distributed/issues/8136. Remove when `dashboard_address=None` opens no port.
    """
    for server in servers:
        server.http_server.stop()


def has_dashboard(client: Any) -> bool:
    """Whether the scheduler serves a dashboard. It reports a dashboard link either way.

    Upstream: https://github.com/dask/distributed/issues/7994. Remove when the link is empty without a dashboard.
    """
    return client.run_on_scheduler(lambda dask_scheduler: bool(dask_scheduler.http_application.applications))


# The functions below call the scheduler's RPC handlers, which send no code.
# Upstream: no known issue. Remove each when `Client` has the method that its docstring describes.


async def fetch_scheduler_python_version(client: Any) -> str:
    """Fetch a version such as "3.15.1.final.0". `Client.get_versions` also waits for every worker."""
    return (await client.scheduler.versions())["host"]["python"]


async def fetch_worker_python_versions(client: Any, timeout: float) -> dict[str, str]:
    """Fetch the versions by worker address, or none after `timeout` s. `Client.get_versions` fails on a dead worker."""
    try:
        replies = await asyncio.wait_for(client.scheduler.broadcast(msg={"op": "versions"}, on_error="ignore"), timeout)
    except TimeoutError:
        return {}
    return {address: reply["host"]["python"] for address, reply in replies.items()}


async def fetch_scheduler_info(client: Any, worker_count: int) -> dict[str, Any]:
    """Fetch what `Client.scheduler_info` returns, which blocks the caller or is stale."""
    return await client.scheduler.identity(n_workers=worker_count)


async def has_any_task(client: Any, keys: Iterable[Hashable]) -> bool:
    """Whether the scheduler still tracks one of `keys`, in any state."""
    return any((await client.scheduler.get_task_status(keys=list(keys))).values())
