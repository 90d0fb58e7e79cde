"""The errors that callers are meant to catch."""

import errno
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

CHANGED_DATA_MESSAGE = "The data has changed since the run, so it no longer fits the scores; run on a copy."
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """The data or a parameter cannot be used. The message names the cause and the remedy, in one line.

    Parameters
    ----------
    *args
        The message, as for any exception.
    unreadable_column : hashable, optional
        The name of the column whose cells cannot be parsed, if that is the cause. It is also an attribute.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> try:
    ...     sl.LOF(k=0)
    ... except sl.InputError as error:
    ...     print(error)
    LOF's k must be a whole number of at least 1, not 0.
    """

    def __init__(self, *args: object, unreadable_column: Hashable | None = None) -> None:
        super().__init__(*args)
        self.unreadable_column = unreadable_column


class Cancelled(Exception):
    """The run was cancelled before it finished. `Run.result` raises it after `Run.cancel`."""


class ResourceError(Exception):
    """The machine or the cluster failed, not the input: the same call may succeed with more resources.

    It is the base class of `DiskFullError`, `OutOfMemoryError` and `ClusterError`.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> issubclass(sl.DiskFullError, sl.ResourceError), issubclass(sl.ResourceError, sl.InputError)
    (True, False)
    """


class DiskFullError(ResourceError, OSError):
    """A file could not be written, because the disk is full, or a quota or file size limit is exceeded."""


class OutOfMemoryError(ResourceError, MemoryError):
    """This process or a worker ran out of memory."""


class ClusterError(ResourceError, ConnectionError):
    """The Dask scheduler or its workers were lost, or cannot run the job."""


@contextmanager
def translate_resource_errors(action: str) -> Iterator[None]:
    """Raise a `ResourceError` for a full disk or exhausted memory, also where a library wrapped the cause.

    Use it as a context manager or as a decorator. `action` completes "Out of memory while ...".
    """
    outer_error = sys.exception()  # what the caller is already handling is not a cause
    try:
        yield
    except ResourceError:
        raise
    except Exception as error:
        for cause in _iterate_causes(error, outer_error):
            if isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno == errno.ENOMEM):
                raise OutOfMemoryError(f"Out of memory while {action}; free some, or use chunked input.") from error
            if isinstance(cause, OSError) and cause.errno in _DISK_FULL_ERRNOS:
                disk_error = DiskFullError(f"No disk space while {action} ({cause.strerror}); free some.")
                disk_error.errno = cause.errno
                raise disk_error from error
        raise


def _iterate_causes(error: BaseException | None, outer_error: BaseException | None) -> Iterator[BaseException]:
    visited_ids = {id(outer_error)}
    while error is not None and id(error) not in visited_ids:
        visited_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
