"""Finds the user's Dask client without importing `distributed`."""

import sys
from contextlib import suppress
from typing import Any


def get_active_client() -> Any:
    """Return the default `distributed` client, or None. None can exist before that package is imported."""
    get_default_client = getattr(sys.modules.get("distributed"), "default_client", lambda: None)
    with suppress(ValueError):
        return get_default_client()
    return None
