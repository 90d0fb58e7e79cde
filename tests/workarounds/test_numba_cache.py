"""The kernels' disk cache, with concurrent writers, unwritable directories and a changed numba."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

import subspace_lab as sl
from subspace_lab._workarounds import numba_cache
from tests.support.clusters import TIMEOUT_SECONDS

pytestmark = pytest.mark.slow

KERNEL_SCRIPT = """
import sys, time
from pathlib import Path
import numpy as np
from subspace_lab.kernels.compiler.jit import kernel

@kernel
def doubled(values):
    return 2 * values[1]

kinds = sys.argv[2:]
if sys.argv[1] == "in step":
    # The worst case: every process reads the cache before any of them writes to it.
    import numba.core.caching as caching
    opening = caching.IndexDataCacheFile._open_for_write
    def in_step(self, path):
        Path(f"ready-{kinds[0]}").touch()
        while len(list(Path().glob("ready-*"))) < 3:
            time.sleep(0.01)
        return opening(self, path)
    caching.IndexDataCacheFile._open_for_write = in_step
assert [doubled(np.arange(3, dtype=kind)) for kind in kinds] == [2] * len(kinds)
print(sum(doubled.stats.cache_hits.values()))
"""


def start_kernel_process(directory, *arguments, **environment):
    (directory / "work.py").exists() or (directory / "work.py").write_text(KERNEL_SCRIPT)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.Popen(
        [sys.executable, "work.py", *arguments], cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    )


def read_cache_hits(child_process):
    output, _ = child_process.communicate(timeout=TIMEOUT_SECONDS)
    assert child_process.returncode == 0
    return int(output)


def test_enable_disk_cache_separates_concurrently_compiled_signatures(tmp_path):
    dtype_names = ["f4", "f8", "i2"]
    assert [
        read_cache_hits(child_process)
        for child_process in [start_kernel_process(tmp_path, "in step", dtype_name) for dtype_name in dtype_names]
    ] == [0] * 3
    assert read_cache_hits(start_kernel_process(tmp_path, "alone", *dtype_names)) == 3
    next(tmp_path.rglob("*.nbc")).write_bytes(b"")
    assert read_cache_hits(start_kernel_process(tmp_path, "alone", *dtype_names)) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache directory is set as on Linux")
def test_enable_disk_cache_tolerates_unwritable_directories(tmp_path):
    blocking_file = tmp_path / "__pycache__"
    blocking_file.write_text("")  # a file instead of the directory blocks root too
    for cache_directory, expected_hits in [(Path(blocking_file, "cache"), [0]), (tmp_path / "cache", [0, 1])]:
        assert [
            read_cache_hits(start_kernel_process(tmp_path, "alone", "f8", XDG_CACHE_HOME=str(cache_directory)))
            for _ in expected_hits
        ] == expected_hits


def test_enable_disk_cache_invalidates_kernel_if_callee_file_changes(tmp_path):
    shutil.copytree(Path(sl.__file__).parent, tmp_path / "copied", ignore=shutil.ignore_patterns("__pycache__"))
    kernel_directory = tmp_path / "copied" / "kernels" / "compiler"
    (kernel_directory / "outer.py").write_text(
        "from .inner import inner\nfrom .jit import kernel\n@kernel\ndef outer(): return inner()"
    )
    script = "from copied.kernels.compiler.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"

    def run_with_callee_value(value):
        (kernel_directory / "inner.py").write_text(
            f"from .jit import inline_helper\n@inline_helper\ndef inner(): return {value}"
        )
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip()

    assert [run_with_callee_value(value) for value in (1, 1, 20)] == ["1 0", "1 1", "20 0"]


@pytest.mark.parametrize(
    ("owner", "removed_name"),
    [
        (caching, "FunctionCache"),
        (caching, "IndexDataCacheFile"),
        (caching.IndexDataCacheFile, "_data_name"),
        (caching.IndexDataCacheFile, "_save_data"),
        (caching.Cache, "_index_key"),
    ],
)
def test_enable_disk_cache_compiles_uncached_if_numba_internals_change(owner, removed_name, monkeypatch, tmp_path):
    def increment(value):
        return value + 1

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba_cache, "_define_cache_class", numba_cache._define_cache_class.__wrapped__)
    numba.njit(increment)(1)  # numba imports some of its own modules on first use
    dispatcher = numba.njit(increment)
    monkeypatch.delattr(owner, removed_name)
    numba_cache.enable_disk_cache(dispatcher, increment)
    assert dispatcher(1) == 2
    assert not list(tmp_path.rglob("*.nbc"))
