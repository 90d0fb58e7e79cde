import subprocess
import sys

import numba
import pytest

from subspace_lab.temporal import precompilation

LIST_UNCOMPILED_KERNELS = """
import importlib, pkgutil
from subspace_lab.kernels import temporal
from subspace_lab.temporal.precompilation import compile_kernels
compile_kernels()
for module in pkgutil.iter_modules(temporal.__path__, temporal.__name__ + "."):
    for name, kernel in vars(importlib.import_module(module.name)).items():
        if not name.startswith("_") and name != "compute_norm" and getattr(kernel, "__module__", "") == module.name:
            print(name, len(kernel.signatures))
"""


@pytest.mark.slow
def test_compile_kernels_reaches_every_temporal_kernel():
    output = subprocess.run([sys.executable, "-c", LIST_UNCOMPILED_KERNELS], capture_output=True, text=True, check=True)
    signature_counts = dict(line.split() for line in output.stdout.splitlines())
    assert "scan_intervals" in signature_counts
    assert set(signature_counts.values()) == {"1"}, signature_counts


@pytest.mark.parametrize("compile_count", [0, 2])
def test_precompile_kernels_starts_one_process_only_after_a_compilation_and_ends_it(compile_count, monkeypatch):
    processes, start_process = [], subprocess.Popen

    def record_process(*arguments, **options):
        processes.append(start_process(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    monkeypatch.setattr(precompilation, "get_thread_count", lambda: 2)
    with precompilation.precompile_kernels():
        for _ in range(compile_count):
            numba.njit(lambda: 0)()
    assert len(processes) == min(compile_count, 1)
    assert all(process.poll() is not None for process in processes)
