"""Checks that the scheduler and the workers run the client's versions, before they load any of its code.

Pickled functions contain bytecode, which crashes any other minor version of Python.
"""

import inspect
import sys
from functools import cache
from typing import Any

from dask.task_spec import Task

from .._version import __version__
from .._workarounds.dask_cluster import fetch_scheduler_python_version, fetch_worker_python_versions
from ..errors import ClusterError

_PYTHON_VERSION = f"{sys.version_info[0]}.{sys.version_info[1]}"
_PYTHON_MISMATCH_MESSAGE = (
    "The Dask {role} {address} runs Python {version}, and this process runs Python "
    f"{_PYTHON_VERSION}. Restart it with Python {_PYTHON_VERSION}."
)
_WORKER_REPLY_TIMEOUT = 2  # seconds; `_run_task_if_compatible` checks a worker that replies later


async def validate_scheduler_python(client: Any) -> None:
    """Raise `ClusterError` if the scheduler runs another minor version of Python."""
    _validate_python_version("scheduler", client.scheduler.address, await fetch_scheduler_python_version(client))


async def validate_worker_python(client: Any) -> None:
    """Raise `ClusterError` if one of the current workers runs another minor version of Python."""
    for address, full_version in (await fetch_worker_python_versions(client, _WORKER_REPLY_TIMEOUT)).items():
        _validate_python_version("worker", address, full_version)


def _validate_python_version(role: str, address: str, full_version: str) -> None:
    minor_version = ".".join(full_version.split(".")[:2])
    if minor_version != _PYTHON_VERSION:
        raise ClusterError(_PYTHON_MISMATCH_MESSAGE.format(role=role, address=address, version=minor_version))


@cache
def create_entry_point_node() -> Task:
    """Create a graph node that evaluates to the function `(payload_parts, *dependencies)` of every task.

    A worker may join at any time and receive a queued task immediately. The function is therefore sent as source
    text, which that worker compiles with its own Python, and it loads the payload only if the versions match.
    """
    source = inspect.getsource(_run_task_if_compatible)
    bound_arguments = (_PYTHON_VERSION, __version__, _PYTHON_MISMATCH_MESSAGE)
    expression = (
        f"(lambda namespace: exec({source!r}, namespace) or "
        f"(lambda *arguments: namespace[{_run_task_if_compatible.__name__!r}](*{bound_arguments!r}, *arguments)))({{}})"
    )
    return Task(None, eval, expression)


def _run_task_if_compatible(
    python_version: str, package_version: str, mismatch_message: str, payload_parts: list, *dependencies: object
) -> object:
    """Return the task's serialized result, or an error message. This uses no global name and no recent syntax."""
    import sys

    from distributed import get_worker

    worker_python_version = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if worker_python_version != python_version:
        return mismatch_message.format(role="worker", address=get_worker().address, version=worker_python_version)
    try:
        from subspace_lab import __version__ as worker_package_version

        if worker_package_version == package_version:
            from subspace_lab.execution.serialization import run_serialized_task
    except ImportError as error:
        problem = f"cannot import subspace_lab ({error})"
    else:
        if worker_package_version == package_version:
            return run_serialized_task(b"".join(payload_parts), dependencies)
        problem = f"has subspace_lab {worker_package_version}"
    return (
        f"The Dask worker {get_worker().address} {problem}. "
        f"Install subspace-lab {package_version} for its Python, {sys.executable}, and restart it."
    )
