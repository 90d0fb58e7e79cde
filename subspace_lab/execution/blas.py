"""Limits BLAS and OpenMP to one thread per task, because the backends already run one task per core."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from .._workarounds.shared_context import SharedContext


class _ThreadLimiter:
    def __init__(self) -> None:
        self._module_count = 0
        self._blas_context = SharedContext(self._limit_blas)

    @contextmanager
    def limit_threads(self) -> Iterator[None]:
        # BLAS has one setting per process, and OpenMP one per thread.
        with self._blas_context.acquire(), self._openmp_libraries.limit(limits=1):
            yield

    def _limit_blas(self, exit_stack: ExitStack, is_first: bool) -> None:
        # Finding the libraries takes milliseconds, and only an import can load a new one.
        has_new_modules = self._module_count != len(sys.modules)
        if has_new_modules:
            self._module_count = len(sys.modules)
            controller = ThreadpoolController()
            self._blas_libraries = controller.select(user_api="blas")
            self._openmp_libraries = controller.select(user_api="openmp")
        if has_new_modules or is_first:
            exit_stack.enter_context(self._blas_libraries.limit(limits=1))


limit_blas_threads = _ThreadLimiter().limit_threads
