"""Zarr takes an absent chunk for the fill value, so a store that a worker cannot see would silently read as empty.

Upstream: no known issue. Remove when an unpickled `LocalStore` checks that its root exists.
"""

import errno
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def get_store_reducers() -> dict[type, Callable[[Any], tuple]]:
    """Return entries for a pickler's `dispatch_table`, with which unpickling an absent local store raises."""
    storage = sys.modules.get("zarr.storage")  # without the module, there is no store to pickle
    return {storage.LocalStore: _reduce_store} if hasattr(storage, "LocalStore") else {}  # type: ignore[union-attr]


def _reduce_store(store: Any) -> tuple:
    return _open_store, (type(store), store.root.absolute(), store.read_only)


def _open_store(store_type: type, root: Path, read_only: bool) -> Any:
    if not root.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(root))
    return store_type(root, read_only=read_only)
