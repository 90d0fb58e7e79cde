"""Values, names and lists as text."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any


def format_name_list(names: Iterable[Any], most: int = 6, spell: Callable[[Any], str] = repr) -> str:
    """Join up to `most` names for a message, each formatted by `spell`, and count the rest."""
    names = list(names)
    suffix = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(spell, names[:most])) + suffix


def format_column_name(name: Hashable) -> str:
    """Format a column name for a sentence."""
    return f"column {name}" if isinstance(name, int) else str(name)


def format_label(label: object) -> str:
    """Format a row label, or a tuple of names, for a cell of an output file."""
    if isinstance(label, tuple):
        return ", ".join(map(str, label))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)
