"""Reading what is new in a growing file, or in a directory of files.

A file is recognised by the bytes that were read from it, not by its name, so that it may be rotated or rewritten.
"""

import logging
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import InputError
from ..io.extensions import ENDINGS
from ..io.ordering import get_natural_sort_key

_LOGGER = logging.getLogger("subspace_lab")
_LINE_EXTENSIONS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_WIDE_ENCODING_MARKS = (b"\xff\xfe", b"\xfe\xff")
_MAX_HEADER_LINE_COUNT = 300
_CONTEXT_ROW_COUNT = 50  # the first rows of a file are parsed again with each batch, for its header and formats
_BATCH_BYTES = 2**23
_CHECKED_BYTES = 4096
_ABANDONED_SECONDS = 600  # an unterminated last line counts after this time, if a newer file exists


@dataclass
class FileCursor:
    """How far a file has been read. The names are part of the saved format."""

    offset: int = 0  # in bytes; 0 for a format that is read whole
    checksum: int = 0  # of the first and the last bytes before `offset`
    context_size: int = 0
    row_count: int = 0  # in the context, or in a file that is read whole
    signature: list[int] = field(default_factory=list)  # the size, time and inode at which all of it had been read


class Loaded[T](NamedTuple):
    rows: T | None  # None if there are no rows after the skipped ones
    row_count: int  # with the skipped ones


@dataclass
class FileFollower[T]:
    """`load_rows(path, skipped_count)` parses a file. A cursor has advanced by the time that its rows are yielded."""

    path: Path
    cursors: dict[str, FileCursor]
    load_rows: Callable[[Path, int], Loaded[T]]
    excluded_paths: frozenset[Path] = frozenset()
    errors: dict[str, InputError] = field(default_factory=dict)  # by file, why none of it can be read yet
    _warnings: dict[str, str] = field(default_factory=dict)

    def read_new_rows(self) -> Iterator[T]:
        signatures = {path: signature for path in self._list_files() if (signature := _read_signature(path))}
        self._match_cursors(signatures)
        is_directory = self.path.is_dir()
        paths = [path for path in signatures if is_directory or path == self.path or str(path) in self.cursors]
        # A file that has been begun, or rotated away, is older than the others.
        paths.sort(key=lambda path: (path == self.path, str(path) not in self.cursors, get_natural_sort_key(path)))
        newest_time = max((signatures[path][1] for path in paths), default=0)
        for path in paths:
            cursor, signature = self.cursors.setdefault(str(path), FileCursor()), signatures[path]
            if cursor.signature == signature:
                continue
            is_idle = signature[1] < min(newest_time, time.time_ns() - _ABANDONED_SECONDS * 10**9)
            try:
                if _has_lines(path):
                    yield from self._read_lines(path, cursor, is_finished=is_idle)
                else:
                    yield from self._read_whole(path, cursor)
                self.errors.pop(str(path), None)
                if cursor.offset in (0, signature[0]):
                    cursor.signature = signature
            except FileNotFoundError:
                continue  # it was rotated after the listing, and the next pass finds it
            except (InputError, OSError) as error:
                self.errors[str(path)] = InputError(str(error))
                self._warn(path, f"{error} It is read again when it changes.")

    def list_unfinished_files(self) -> list[str]:
        """Name the files whose last line has no line end yet."""
        return [Path(name).name for name, cursor in self.cursors.items() if cursor.offset and self._has_rest(name)]

    def _has_rest(self, name: str) -> bool:
        signature = _read_signature(Path(name))
        return signature is not None and signature[0] > self.cursors[name].offset

    def _list_files(self) -> list[Path]:
        if self.path.is_dir():
            known_paths = {Path(name) for name in self.cursors}
            paths = [
                path
                for path in self.path.iterdir()
                if not path.name.startswith((".", "~"))
                and (path.name.lower().endswith(ENDINGS) or path in known_paths or _is_rotated(path))
            ]
        else:
            paths = [path for path in self.path.parent.iterdir() if path.name.startswith(self.path.stem)]
        return [path for path in paths if path not in self.excluded_paths]

    def _match_cursors(self, signatures: dict[Path, list[int]]) -> None:
        """Move each cursor to the file that now holds what it has read, and drop those that have none."""
        orphans = []
        for name, cursor in list(self.cursors.items()):
            path = Path(name)
            is_watched = path.parent == self.path or (
                path.parent == self.path.parent and path.name.startswith(self.path.stem)
            )
            if not is_watched or cursor.signature == signatures.get(path):
                continue
            if path not in signatures or (cursor.offset and not _continues(path, cursor)):
                orphans.append(self.cursors.pop(name))
        for cursor in orphans:
            for path, signature in signatures.items():
                known_cursor = self.cursors.get(str(path), FileCursor())
                is_same = cursor.signature == signature or (cursor.offset and _continues(path, cursor))
                if is_same and not known_cursor.row_count:
                    self.cursors[str(path)] = cursor
                    break

    def _read_whole(self, path: Path, cursor: FileCursor) -> Iterator[T]:
        loaded = self.load_rows(path, cursor.row_count)
        cursor.row_count = loaded.row_count
        if loaded.rows is not None:
            yield loaded.rows

    def _read_lines(self, path: Path, cursor: FileCursor, is_finished: bool) -> Iterator[T]:
        with path.open("rb") as file:
            while True:
                file.seek(0)
                context = file.read(cursor.context_size)
                file.seek(cursor.offset)
                lines = file.readlines(_BATCH_BYTES)
                if lines and not lines[-1].endswith(b"\n") and not is_finished:
                    lines.pop()
                if not lines:
                    return
                is_context = cursor.offset == cursor.context_size and cursor.row_count < _CONTEXT_ROW_COUNT
                lines = lines[:_MAX_HEADER_LINE_COUNT] if is_context else lines
                line_count, loaded = self._parse_lines(path, context, lines, cursor.row_count)
                cursor.offset += sum(map(len, lines[:line_count]))
                cursor.checksum = _compute_checksum(file, cursor.offset)
                if is_context and loaded is not None:
                    cursor.context_size, cursor.row_count = cursor.offset, loaded.row_count
                if loaded is not None and loaded.rows is not None:
                    yield loaded.rows

    def _parse_lines(
        self, path: Path, context: bytes, lines: list[bytes], skipped_count: int
    ) -> tuple[int, Loaded[T] | None]:
        """Parse a prefix of `lines`, and return its length too. A first line that cannot be read is left out."""
        first_error = None
        with tempfile.TemporaryDirectory() as directory:
            extension = next((suffix for suffix in path.suffixes[::-1] if suffix.lower() in _LINE_EXTENSIONS), ".txt")
            batch_path, line_count = Path(directory, path.stem + extension), len(lines)
            while line_count:
                batch_path.write_bytes(context + b"".join(lines[:line_count]))
                try:
                    return line_count, self.load_rows(batch_path, skipped_count)
                except InputError as error:
                    first_error = first_error or error
                    # Within the header, halving could step over the few lines that can be read.
                    line_count = line_count // 2 if context or line_count > 8 else line_count - 1
        if not context and first_error is not None:
            raise first_error
        self._warn(path, f"{path.name}: a line cannot be read, and is left out: {lines[0][:80]!r}")
        return 1, None

    def _warn(self, path: Path, message: str) -> None:
        if self._warnings.get(str(path)) != message:
            self._warnings[str(path)] = message
            _LOGGER.warning("%s", message)


def _is_rotated(path: Path) -> bool:
    """Whether the name is one such as log.csv.1."""
    return path.suffix[1:].replace("-", "").isdecimal() and path.stem.lower().endswith(_LINE_EXTENSIONS)


def _has_lines(path: Path) -> bool:
    """Whether rows are appended to the file as lines. Any unknown extension is text, as for `detect`."""
    name = path.name.lower()
    if name.endswith(ENDINGS) and not name.endswith(_LINE_EXTENSIONS):
        return False
    with path.open("rb") as file:
        return not file.read(2).startswith(_WIDE_ENCODING_MARKS)


def _read_signature(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ino] if status.st_size else None


def _continues(path: Path, cursor: FileCursor) -> bool:
    try:
        with path.open("rb") as file:
            return _compute_checksum(file, cursor.offset) == cursor.checksum
    except OSError:
        return False


def _compute_checksum(file: BinaryIO, offset: int) -> int:
    size = min(offset, _CHECKED_BYTES)
    file.seek(0)
    head = file.read(size)
    file.seek(offset - size)
    return zlib.crc32(head + file.read(size))
