"""Compiling the kernels for time in a second process, while the first run after installation compiles Auto's.

numba compiles in only one thread of a process. The machine code reaches the first process through the disk cache.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numba.core import event

from ..execution.thread_backend import get_thread_count
from .sensors import Clock
from .tasks import PageAnalyser, PageRows

_STEP_SECONDS = 3600.0
_SHAPE = (400, 3)


class _ProcessStarter(event.Listener):
    """Starts the process when anything is compiled, which shows that the disk cache is not filled yet."""

    def __init__(self) -> None:
        self.process: subprocess.Popen | None = None

    def on_start(self, _event: event.Event) -> None:
        if self.process is None and sys.executable:
            command = [sys.executable, "-P", "-c", f"from {__name__} import compile_kernels; compile_kernels()"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            with suppress(OSError):  # this process then compiles the kernels when it needs them
                self.process = subprocess.Popen(command, env=environment, **streams)  # type: ignore[call-overload]

    def on_end(self, _event: event.Event) -> None:
        pass


@contextmanager
def precompile_kernels() -> Iterator[None]:
    """Run `compile_kernels` in a second process if this one compiles anything. That process ends with the context."""
    if get_thread_count() == 1:
        yield
        return
    starter = _ProcessStarter()
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.process is not None:
            starter.process.kill()
            starter.process.wait()


def compile_kernels() -> None:
    """Analyse a small record that needs every kernel."""
    step_count, column_count = _SHAPE
    values = np.random.default_rng(0).normal(size=_SHAPE).cumsum(axis=0)
    values[:20, 0] = 0
    analyser = PageAnalyser(np.empty((0, column_count)), np.arange(column_count), np.full(column_count, np.nan))
    clock = Clock(_STEP_SECONDS * np.arange(step_count), _STEP_SECONDS, is_dated=True)
    analyser.analyse(values, PageRows(None, clock), np.inf, np.empty(0, int))
