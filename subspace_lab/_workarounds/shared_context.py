"""A reference-counted context, for process-wide settings that several threads need at overlapping times."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class SharedContext:
    """Each holder calls `on_enter(exit_stack, is_first)` under a lock, and the last to exit closes the stack."""

    def __init__(self, on_enter: Callable[[ExitStack, bool], None]) -> None:
        self._on_enter = on_enter
        self._lock = threading.Lock()
        self._holder_count = 0
        self._exit_stack = ExitStack()

    @contextmanager
    def acquire(self) -> Iterator[None]:
        with self._lock:
            self._on_enter(self._exit_stack, self._holder_count == 0)
            self._holder_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if self._holder_count == 0:
                    self._exit_stack.close()
