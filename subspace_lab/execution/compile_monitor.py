"""Tracks whether numba is compiling in this process. Loading a cached kernel does not count."""

import threading
from collections.abc import Callable
from typing import Any

from numba.core import event


class _CompileMonitor(event.Listener):
    def __init__(self) -> None:
        self._nesting_depth = 0  # numba holds its global lock around these events
        self.callbacks_by_thread: dict[int, Callable[[], None]] = {}  # each is called when its own thread compiles

    def on_start(self, _: Any) -> None:
        self._nesting_depth += 1
        if self._nesting_depth == 1 and (callback := self.callbacks_by_thread.get(threading.get_ident())):
            callback()

    def on_end(self, _: Any) -> None:
        self._nesting_depth = max(self._nesting_depth - 1, 0)

    @property
    def is_compiling(self) -> bool:
        return self._nesting_depth > 0


compile_monitor = _CompileMonitor()
event.register("numba:compile", compile_monitor)
