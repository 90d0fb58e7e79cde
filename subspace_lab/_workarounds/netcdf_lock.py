"""A reentrant lock around every call into the NetCDF library, which is not thread-safe.

xarray locks its reads of values, but not those of a file's metadata, and its lock is not public.

Upstream: https://github.com/pydata/xarray/issues/9779
Remove when xarray holds its lock for the whole of `open_dataset`, or netCDF4 becomes thread-safe.
"""

import threading

from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK


class _ReentrantNetcdfLock:
    """Wraps xarray's lock, so that the thread that holds it may acquire it again."""

    def __init__(self) -> None:
        self._thread_lock = threading.RLock()
        self._depth = 0

    def acquire(self, blocking: bool = True) -> bool:
        if not self._thread_lock.acquire(blocking):
            return False
        if self._depth == 0 and not NETCDF4_PYTHON_LOCK.acquire(blocking):
            self._thread_lock.release()
            return False
        self._depth += 1
        return True

    def release(self, *exception_info: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            NETCDF4_PYTHON_LOCK.release()
        self._thread_lock.release()

    __enter__ = acquire
    __exit__ = release

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"  # unpickles as the receiving process's own lock


NETCDF_LOCK = _ReentrantNetcdfLock()
