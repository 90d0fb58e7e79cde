"""The decorators through which all kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

from ..._workarounds.numba_cache import enable_disk_cache

# Never `parallel=True`: Dask supplies the threads, and numba's fallback thread pool aborts under them.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_NO_REFCOUNT_OPTIONS: dict[str, Any] = _INLINE_OPTIONS | {"_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point on its first call, and cache the machine code on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    enable_disk_cache(dispatcher, function)
    return dispatcher


def inline_helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It is inlined and has no Python wrapper, which saves compile time."""
    return numba.njit(**_INLINE_OPTIONS)(function)


def leaf_helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `inline_helper`, without reference counting, for a function that neither allocates nor returns an array."""
    return numba.njit(**_NO_REFCOUNT_OPTIONS)(function)
