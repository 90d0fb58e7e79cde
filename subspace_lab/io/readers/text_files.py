"""Decompresses and decodes a text file, and passes it to the parser for its format."""

import bz2
import gzip
import lzma
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ...data import blocks
from ...data.table import Table
from ...errors import InputError
from ..column_roles import ColumnRoles
from ..read_options import ReadOptions
from ..records import Records
from .arff import parse_arff
from .decoding import decode_file_start
from .delimited import parse_delimited
from .delimited_blocks import DelimitedFile, open_delimited_file
from .json_lines import JSON_START, parse_json_lines
from .limits import validate_line_length, validate_unpacked_size
from .long_text_files import read_blocks_into_memory, read_blocks_lazily

_STREAM_OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK_BYTES = 2**22
_JSON_EXTENSIONS = {".json", ".jsonl", ".ndjson"}
_UNSPLITTABLE_EXTENSIONS = {*_JSON_EXTENSIONS, *_STREAM_OPENERS, ".zip", ".arff"}
_MAX_EAGER_SIZE_RATIO = 4  # to `SMALL_BYTES`: text is larger than its values, and slow to parse for each pass


def read_large_text_file(path: Path, roles: ColumnRoles, options: ReadOptions) -> Table | None:
    """Return a lazy table, or None if the file is small or cannot be read in blocks."""
    if path.stat().st_size <= _MAX_EAGER_SIZE_RATIO * blocks.SMALL_BYTES:
        return None
    file = _open_in_blocks(path, roles, options)
    return None if file is None else read_blocks_lazily(file, roles)


def read_text_file(path: Path, roles: ColumnRoles, options: ReadOptions) -> Records:
    """Read delimited text, ARFF or JSON Lines, plain or compressed, into memory."""
    with suppress(InputError):  # all the text may resolve what a block cannot, and gives the exact message otherwise
        if (file := _open_in_blocks(path, roles, options)) and (records := read_blocks_into_memory(file)):
            return records
    return read_whole_text(path, options)


def _open_in_blocks(path: Path, roles: ColumnRoles, options: ReadOptions) -> DelimitedFile | None:
    return None if _get_extensions(path) & _UNSPLITTABLE_EXTENSIONS else open_delimited_file(path, roles, options)


def _get_extensions(path: Path) -> set[str]:
    return {suffix.lower() for suffix in path.suffixes[-2:]}


def read_whole_text(path: Path, options: ReadOptions) -> Records:
    """Read every cell as text."""
    text, encoding_notes = decode_file_start(_read_content(path), path, options.encoding)
    validate_line_length(text)
    ends_without_newline = not text.endswith(("\n", "\r", "\x1a"))
    if not re.fullmatch(r".?[^\r\n\x1a]\r?\n", text[-3:]):  # most files end in one terminator and need no copy
        text = text.rstrip("\r\n\x1a") + "\n"

    extensions = _get_extensions(path)
    if ".arff" in extensions:
        records = parse_arff(text, options)
    elif extensions & _JSON_EXTENSIONS or JSON_START.match(text):
        records = parse_json_lines(text)
    else:
        records = parse_delimited(text, options)
    records.ends_without_newline = ends_without_newline and records.includes_last_line
    records.notes[:0] = encoding_notes
    return records


def _read_content(path: Path) -> bytes:
    extension = path.suffix.lower()
    if extension == ".zip":
        return _read_zip_member(path)
    if extension not in _STREAM_OPENERS:
        return path.read_bytes()
    chunks: list[bytes] = []
    unpacked_bytes = 0
    with path.open("rb") as packed_file, _STREAM_OPENERS[extension](packed_file) as stream:  # type: ignore[operator]
        while chunk := stream.read(_CHUNK_BYTES):
            unpacked_bytes += len(chunk)
            validate_unpacked_size(unpacked_bytes, packed_file.tell())
            chunks.append(chunk)
    return b"".join(chunks)


def _read_zip_member(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.filename.startswith("__MACOSX") and not member.is_dir()
        ]
        if len(members) != 1:
            raise InputError(f"It holds {len(members)} files; unpack it and name one.")
        (member,) = members
        validate_unpacked_size(member.file_size, path.stat().st_size)
        with archive.open(member) as stream:
            return stream.read(member.file_size)
