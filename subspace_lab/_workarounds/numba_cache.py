"""numba's disk cache, made safe for processes that compile concurrently.

numba numbers a function's cache files sequentially and lists them in an index, with no lock. Two processes that
compile different signatures, or for different CPUs, can take the same number, and one of them later loads the
other's machine code. Here a file's name is a hash of its key, and there is no index.

numba also invalidates a kernel only when its own source file changes, although functions from other files are
inlined into it. Here a change to any file of `kernels` invalidates every kernel.

Private API: `numba.core.caching` and `Dispatcher._cache`.
Upstream: https://github.com/numba/numba/issues/4807 reports crashes from a cache that is written in parallel.
Remove when numba's cache tolerates concurrent writers and tracks the source files of callees.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

_KERNEL_SOURCE_PATHS = sorted((Path(__file__).parents[1] / "kernels").rglob("[!.]*.py"))
_KERNEL_SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _KERNEL_SOURCE_PATHS)).digest()


def enable_disk_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Make `dispatcher`, which is `numba.njit(function)`, store its machine code on disk.

    It stays uncached if no cache directory is writable, or if numba's private cache API has changed.
    """
    with suppress(Exception):
        function_cache = _define_cache_class()(function)
        # numba may call any method of its null cache, which is the default.
        if all(hasattr(function_cache, name) for name in dir(dispatcher._cache)):
            dispatcher._cache = function_cache


@cache
def _define_cache_class() -> type:
    """Subclass numba's private classes on first use, so that their removal cannot break the import."""
    from numba.core.caching import FunctionCache, IndexDataCacheFile

    class HashedCacheFiles(IndexDataCacheFile):
        def load(self, key: Any) -> Any:
            source_stamp, pickled_key, pickled_code = self._load_data(self._get_file_name(key))
            if source_stamp == self._source_stamp and pickle.loads(pickled_key) == key:
                return pickle.loads(pickled_code)
            return None

        def save(self, key: Any, data: Any) -> None:
            self._save_data(self._get_file_name(key), (self._source_stamp, self._dump(key), self._dump(data)))

        def _get_file_name(self, key: Any) -> str:
            key_digest = hashlib.sha256(repr((numba.__version__, key)).encode()).hexdigest()
            return self._data_name(int(key_digest[:15], 16))

    class ConcurrentFunctionCache(FunctionCache):
        """Any failure is a cache miss: a missing or corrupt file, a full disk, or a changed private API."""

        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            if not isinstance(self._cache_file, IndexDataCacheFile):
                raise TypeError("numba no longer stores its cache through _cache_file.")
            source_stamp = (_KERNEL_SOURCE_DIGEST, self._impl.locator.get_source_stamp())
            self._cache_file = HashedCacheFiles(self._cache_path, self._impl.filename_base, source_stamp)

        def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
            with suppress(Exception):
                return super().load_overload(*arguments, **keywords)
            return None

        def save_overload(self, *arguments: Any, **keywords: Any) -> None:
            with suppress(Exception):
                super().save_overload(*arguments, **keywords)

    return ConcurrentFunctionCache
