"""Writing to a path that the user chose: what may be replaced, and how failures are reported."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import InputError, ResourceError, translate_resource_errors
from ..extensions import GRIDDED_EXTENSIONS
from ..remote import RemotePath, is_remote_input, is_url, mirror_target, open_url
from .atomic import ConcurrentWriteError, replace_atomically
from .remote_drafts import RemoteDraft, open_remote_draft
from .result_detection import is_exported_workbook, is_part_directory, is_result_file, is_saved_result

REPORT_EXTENSIONS = (".html", ".htm")
_PROBE_BYTES = 2**20


def validate_output_path(
    path: str | os.PathLike, inputs: Iterable[Path] = (), extensions: Collection[str] = (), *, is_save: bool = False
) -> Path:
    """Resolve `path`, or raise an InputError if writing it would fail or lose data.

    Only a saved result (`is_save`) may replace a saved result.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a str or a Path, not {path!r}.")
    if is_url(path):
        return _validate_remote_output(open_url(path), inputs, extensions, is_save)
    given_path = Path(os.path.expanduser(path))  # noqa: PTH111, since Path.expanduser raises for an unknown user
    quoted_path, extension = repr(os.fspath(path)), given_path.suffix.lower()
    if extensions and extension not in extensions:
        raise InputError(f"{given_path.name!r} must end in one of {', '.join(extensions)}.")
    target = given_path.resolve()
    for source in map(Path.resolve, inputs):
        is_same_file = target.exists() and source.exists() and target.samefile(source)
        if is_same_file or target.is_relative_to(source) or source.is_relative_to(target):
            raise InputError(f"{quoted_path} would replace the input, or scores in use; choose another name.")
    if not target.parent.is_dir():
        raise InputError(f"There is no directory {str(given_path.parent)!r}; create it, or choose another.")
    if not os.access(target.parent, os.W_OK) or (not os.access(target, os.W_OK) and target.exists()):
        raise InputError(f"{quoted_path} is not writable; choose another path.")
    if (content := _describe_protected_content(target, extension, is_save)) and target.exists():
        raise InputError(f"{quoted_path} {content}; delete it, or choose another name.")
    return target


def _validate_remote_output(
    target: RemotePath, inputs: Iterable[Path], extensions: Collection[str], is_save: bool
) -> RemotePath:
    extension = target.suffix.lower()
    if extensions and extension not in extensions:
        raise InputError(f"{target.name!r} must end in one of {', '.join(extensions)}.")
    if is_remote_input(target, inputs):
        raise InputError(f"{str(target)!r} would replace the input, or scores in use; choose another name.")
    with tempfile.TemporaryDirectory() as directory:
        outline = mirror_target(target, Path(directory), needs_content=extension in (*GRIDDED_EXTENSIONS, ".xlsx"))
        if content := _describe_protected_content(outline, extension, is_save):
            raise InputError(f"{str(target)!r} {content}; delete it, or choose another name.")
    return target


def publish_remote_output(local_path: Path, draft: RemoteDraft, *, is_save: bool = False) -> None:
    draft.upload(local_path)
    validate_output_path(draft.target, is_save=is_save)  # the target may have changed during a long write
    draft.publish()


@contextmanager
def write_output(
    path: str | os.PathLike, inputs: Iterable[Path] = (), extensions: Collection[str] = (), *, is_save: bool = False
) -> Iterator[Path]:
    """Validate `path`, and yield a temporary path that replaces it if the block succeeds."""
    target = validate_output_path(path, inputs, extensions, is_save=is_save)
    if isinstance(target, RemotePath):
        with translate_write_errors(target), tempfile.TemporaryDirectory() as directory:
            yield (local_path := Path(directory, f"new{target.suffix.lower()}"))
            with open_remote_draft(target) as draft:
                publish_remote_output(local_path, draft, is_save=is_save)
        return
    with translate_write_errors(path), replace_atomically(os.path.expanduser(path)) as temporary_path:  # noqa: PTH111
        try:
            yield temporary_path
        except RuntimeError, OSError:
            _probe_free_space(temporary_path)
            raise
        validate_output_path(path, is_save=is_save)  # the target may have changed during a long write


@contextmanager
def translate_write_errors(path: str | os.PathLike) -> Iterator[None]:
    """Raise a `ResourceError` for a full disk or exhausted memory, and an `InputError` for any other `OSError`."""
    try:
        with translate_resource_errors(f"writing {os.fspath(path)!r}"):
            yield
    except ResourceError, ConnectionError:
        raise
    except ConcurrentWriteError as error:
        raise InputError(f"{error}. Give each run its own path.") from error
    except OSError as error:
        raise InputError(f"{os.fspath(path)!r} was not written: {error.strerror or error}.") from error


def _probe_free_space(temporary_path: Path) -> None:
    """HDF5 reports a full disk without its errno. Appending to the failed file raises the underlying OSError."""
    if temporary_path.is_file():
        with temporary_path.open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))


def _describe_protected_content(target: Path, extension: str, is_save: bool) -> str | None:
    """Describe what replacing `target` would lose. Data in memory may have come from it, so `inputs` is not enough."""
    if not target.exists() or (target.is_file() and target.stat().st_size == 0):
        return None
    foreign_content = "is a file or directory that holds something other than an earlier result"
    if extension == ".parquet" and target.is_dir():
        return None if is_part_directory(target) else foreign_content
    if not (target.is_file() or (extension == ".zarr" and target.is_dir())):
        return foreign_content
    if extension in GRIDDED_EXTENSIONS:
        if not is_result_file(target):
            return foreign_content
        if not is_save and is_saved_result(target):
            return "is a saved result, which scores alone cannot replace"
    if extension == ".xlsx" and not is_exported_workbook(target):
        return "is a workbook with other sheets than that of an earlier export"
    return None
