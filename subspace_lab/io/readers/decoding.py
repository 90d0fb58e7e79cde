"""Decodes the bytes of a text file."""

from pathlib import Path

from bs4 import UnicodeDammit

from ...errors import InputError
from .unsupported_formats import validate_printable_text, validate_text_signature


def decode_file_start(content: bytes, path: Path, requested_encoding: str | None) -> tuple[str, list[str]]:
    """Like `decode_text`, but refuse a file that is empty or has another format."""
    if not content or content.isspace():
        raise InputError("It is empty.")
    validate_text_signature(content, path)
    text, notes = decode_text(content, requested_encoding)
    validate_printable_text(text, path)
    return text, notes


def decode_text(content: bytes, requested_encoding: str | None) -> tuple[str, list[str]]:
    """Return the text, and a note if its encoding was guessed."""
    decoded = UnicodeDammit(
        content,
        known_definite_encodings=[requested_encoding] if requested_encoding else [],
        user_encodings=["utf-8", "windows-1252"],
    )
    text, encoding = decoded.unicode_markup or "", str(decoded.original_encoding)
    if encoding.startswith(("utf", str(requested_encoding).lower())) and not decoded.contains_replacement_characters:
        return text, []
    return text, [
        f"The text is not plain UTF-8; it was read as {encoding}, and the reading option encoding changes that."
    ]
