"""Paths and URLs as the panels display and store them."""

import os
from pathlib import PurePath

from ..io.remote import is_url, redact_url

__all__ = ["format_location", "get_extension", "is_url"]


def format_location(location: str | os.PathLike) -> str:
    """Return a local path unchanged, and a URL without its user, password and query."""
    location_text = os.fspath(location)
    return redact_url(location_text) if is_url(location_text) else location_text


def get_extension(location: str | os.PathLike) -> str:
    """Return the lower-case extension of a path, or of a URL without its query."""
    return PurePath(format_location(location)).suffix.lower()
