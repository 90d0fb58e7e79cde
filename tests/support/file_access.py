"""Observing who writes a run's output, and hiding a directory from a worker."""

import errno
import os
import sys

from subspace_lab.execution import dask_backend

_PATH_EVENTS = ("open", "os.rename", "os.mkdir")


def hide_directory(directory):
    """Make this process fail to access `directory` from now on, as on a host with another file system."""

    def reject_access(event, arguments):
        if event in _PATH_EVENTS and str(arguments[0]).startswith(f"{directory}{os.sep}"):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(arguments[0]))

    sys.addaudithook(reject_access)


def read_all_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def record_result_sizes(monkeypatch):
    """Return a list that receives the size in bytes of each task result that reaches the client."""
    sizes, deserialize_result = [], dask_backend.deserialize_result

    def record_and_deserialize(serialized_result):
        sizes.append(len(serialized_result))
        return deserialize_result(serialized_result)

    monkeypatch.setattr(dask_backend, "deserialize_result", record_and_deserialize)
    return sizes
