"""Atomic replacement of a file or directory. A failure keeps the old content, and access is never widened."""

import errno
import glob
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .permissions import apply_permissions, read_permissions
from .result_detection import PARTS_MARKER_NAME

_RANDOM_SUFFIX_LENGTH = 8  # as in the names that `tempfile` generates


class ConcurrentWriteError(OSError):
    """Another process took over the target path during the write."""


@contextmanager
def replace_atomically(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block succeeds.

    The block creates a file or a directory at the temporary path, which has the lower-case extension of `path`.
    The group, mode and ACL of an existing `path` are kept. Nothing is validated, and `OSError` propagates.
    """
    target = Path(path).resolve()
    initial_permissions = read_permissions(target)
    with tempfile.TemporaryDirectory(
        prefix=_get_draft_prefix(target), dir=target.parent, ignore_cleanup_errors=True
    ) as directory_name:
        draft_directory = Path(directory_name)
        temporary_path = draft_directory / f"new{Path(path).suffix.lower()}"
        # A writer may create the directory again after `remove_drafts`, but not this marker.
        owner_marker = draft_directory / "owner"
        owner_marker.touch()
        try:
            yield temporary_path
            if not owner_marker.exists():
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), directory_name)
            apply_permissions(temporary_path, read_permissions(target) or initial_permissions)
            _rename_over(temporary_path, target, backup_path=draft_directory / "old")
        except Exception as error:
            if not owner_marker.exists():
                raise ConcurrentWriteError(f"Another run is writing to {target}") from error
            raise


def remove_drafts(path: str | os.PathLike) -> None:
    """Delete other writers' unfinished replacements of `path`. A writer that still runs fails, and writes nothing."""
    target = Path(path).resolve()
    for draft_directory in list(target.parent.glob(f"{glob.escape(_get_draft_prefix(target))}*")):
        remove_directory(draft_directory)


def remove_directory(directory: Path) -> None:
    """Rename `directory` first, so that another process can neither add files to it nor publish a part of it."""
    new_name = directory.name[:-_RANDOM_SUFFIX_LENGTH] + uuid.uuid4().hex[:_RANDOM_SUFFIX_LENGTH]
    with suppress(OSError):
        shutil.rmtree(directory.rename(directory.with_name(new_name)), ignore_errors=True)


def _get_draft_prefix(target: Path) -> str:
    """The checksum distinguishes long names, which are truncated to stay within the file name limit."""
    return f".{target.name[:40]}.draft-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _rename_over(source: Path, target: Path, backup_path: Path) -> None:
    if not source.is_dir() and not (target / PARTS_MARKER_NAME).exists():
        source.replace(target)
        return
    with suppress(FileNotFoundError):  # a directory cannot be renamed over a non-empty one
        target.rename(backup_path)
    try:
        source.rename(target)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            raise ConcurrentWriteError(f"Another run is writing to {target}") from error
        if backup_path.exists():
            backup_path.rename(target)
        raise
