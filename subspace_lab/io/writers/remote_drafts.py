"""Replacing what a URL holds. The new content is completed in a draft beside it, and then moved on the server."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

from ...errors import InputError
from ..remote import RemotePath, call_remote, is_in_bucket, open_url
from .result_detection import PARTS_MARKER_NAME
from .shared_directory import Files, SharedDirectory

_CONTENT_NAME = "new"
_OWNER_MARKER_NAME = "owner"  # it exists for as long as the draft's run does
_ROOT_FILES = ("/.zattrs", "/.zgroup", "/.zmetadata", f"/{PARTS_MARKER_NAME}")  # they make a directory valid
_MAX_REQUEST_COUNT = 16  # at a time


@dataclass(frozen=True)
class RemoteDraft:
    """A draft of `target`. Pickling drops the credentials, so a worker connects with its own."""

    target: RemotePath
    suffix: str

    def share_content(self) -> SharedDirectory:
        """Return the directory that will replace the target."""
        return _RemoteDirectory(self, _CONTENT_NAME)

    def share_scratch(self) -> SharedDirectory:
        """Return a directory that is deleted with the draft."""
        return _RemoteDirectory(self, "scratch")

    def upload(self, local_path: Path) -> None:
        """Upload a file as the content, or add the files of a directory to it."""
        self.call(_upload_tree, local_path)

    def publish(self) -> None:
        self.call(_replace_target, self.target.key)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(filesystem, draft_key, *arguments)`, unless the draft has been deleted."""
        target = self.target if hasattr(self.target, "filesystem") else _connect_worker(str(self.target), self.suffix)
        if target is None:
            raise InputError(f"{str(self.target)!r} is not accessible from this worker.")
        if not call_remote(target, "written", _has_owner, target, self.suffix):
            raise InputError(f"Another run is writing to {target}. Give each run its own path.")
        return call_remote(target, "written", function, target.filesystem, target.key + self.suffix, *arguments)


@dataclass(frozen=True)
class _RemoteDirectory(SharedDirectory):
    draft: RemoteDraft
    name: str

    def read_file(self, name: str) -> bytes:
        return self.draft.call(lambda filesystem, key: filesystem.cat_file(f"{key}/{self.name}/{name}"))

    def write_files(self, files: Files) -> None:
        if files:
            self.draft.call(_write_files, {f"{self.name}/{name}": content for name, content in files.items()})


@contextmanager
def open_remote_draft(target: RemotePath) -> Iterator[RemoteDraft]:
    """Yield a new draft, and delete it afterwards. Drafts of other runs are deleted first, which makes those fail."""
    draft, filesystem = RemoteDraft(target, f".draft-{uuid4().hex}"), target.filesystem
    draft_key = target.key + draft.suffix

    def create_draft() -> None:
        for other_key in filesystem.glob(f"{target.key}.draft-{'[0-9a-f]' * 32}"):
            _remove_draft(filesystem, other_key)
        _create_parent(filesystem, f"{draft_key}/{_OWNER_MARKER_NAME}")
        filesystem.pipe_file(f"{draft_key}/{_OWNER_MARKER_NAME}", b"")

    call_remote(target, "written", create_draft)
    try:
        yield draft
    finally:
        with suppress(Exception):  # the next run deletes what is left
            _remove_draft(filesystem, draft_key)


@lru_cache(maxsize=8)
def _connect_worker(url: str, draft_suffix: str) -> RemotePath | None:
    """Return None if this process does not see the draft. That is cached too, since it may take a timeout to learn."""
    with suppress(InputError):
        target = open_url(url)
        if call_remote(target, "written", _has_owner, target, draft_suffix):
            return target
    return None


def _has_owner(target: RemotePath, draft_suffix: str) -> bool:
    try:
        target.filesystem.info(f"{target.key}{draft_suffix}/{_OWNER_MARKER_NAME}")
    except FileNotFoundError:
        return False
    return True


def _write_files(filesystem: Any, draft_key: str, files: Files) -> None:
    def write_file(name: str) -> None:
        key = f"{draft_key}/{name}"
        if is_in_bucket(key):  # an object appears in one step
            filesystem.pipe_file(key, files[name])
        else:
            filesystem.pipe_file(temporary_key := f"{draft_key}/{uuid4().hex}", files[name])
            _move_file(filesystem, temporary_key, key)

    _run_requests(filesystem, write_file, list(files))


def _upload_tree(filesystem: Any, draft_key: str, local_path: Path) -> None:
    def upload_file(file: Path) -> None:
        key = str(PurePosixPath(draft_key, _CONTENT_NAME, *file.relative_to(local_path).parts))
        _create_parent(filesystem, key)
        filesystem.put_file(str(file), key)

    _run_requests(filesystem, upload_file, [file for file in (local_path, *local_path.rglob("*")) if file.is_file()])


def _replace_target(filesystem: Any, draft_key: str, key: str) -> None:
    """Object stores cannot rename a directory, so the old content is kept in a backup until the new one is whole."""
    content_key, backup_key = f"{draft_key}/{_CONTENT_NAME}", f"{key}.backup-{uuid4().hex}"
    new_names, old_names = _list_names(filesystem, content_key), _list_names(filesystem, key)
    if new_names == [""] and old_names in ([], [""]):
        _move_file(filesystem, content_key, key)
        return
    if new_names == [""] and is_in_bucket(key):
        # SeaweedFS deletes an emptied directory later, and with it a file that has taken its key.
        raise InputError(f"{key!r} is a directory in its bucket, and this output is one file; choose another name.")
    is_target_new = False
    try:
        _move_tree(filesystem, key, backup_key, old_names, is_target_visible=False)
        _remove_tree(filesystem, key)  # the empty directories
        is_target_new = True
        _move_tree(filesystem, content_key, key, new_names, is_target_visible=True)
    except BaseException:
        if is_target_new:
            _remove_tree(filesystem, key)
        # If this fails too, the backup stays.
        _move_tree(filesystem, backup_key, key, _list_names(filesystem, backup_key), is_target_visible=True)
        _remove_tree(filesystem, backup_key)
        raise
    _remove_tree(filesystem, backup_key)


def _list_names(filesystem: Any, key: str) -> list[str]:
    """List what follows `key` in the keys of its files. That is "" if `key` is itself a file."""
    return [name.removeprefix(key) for name in filesystem.find(key) if not name.endswith("/")]


def _move_tree(filesystem: Any, source_key: str, target_key: str, names: list[str], *, is_target_visible: bool) -> None:
    """The root's files leave the user's path first and reach it last, so that it does not open while it is partial."""
    batches = [[name for name in names if name in _ROOT_FILES], [name for name in names if name not in _ROOT_FILES]]
    for batch in reversed(batches) if is_target_visible else batches:
        _run_requests(filesystem, lambda name: _move_file(filesystem, source_key + name, target_key + name), batch)


def _move_file(filesystem: Any, source_key: str, target_key: str) -> None:
    _create_parent(filesystem, target_key)
    if is_in_bucket(target_key):  # `mv` would also list the source
        filesystem.cp_file(source_key, target_key)
        filesystem.rm_file(source_key)
    else:
        filesystem.mv(source_key, target_key)


def _remove_draft(filesystem: Any, draft_key: str) -> None:
    with suppress(FileNotFoundError):
        filesystem.rm_file(f"{draft_key}/{_OWNER_MARKER_NAME}")
    _remove_tree(filesystem, draft_key)


def _remove_tree(filesystem: Any, key: str) -> None:
    with suppress(FileNotFoundError):
        filesystem.rm(key, recursive=True)
    if is_in_bucket(key):  # SeaweedFS keeps an unlisted directory, at whose key it refuses a file
        with suppress(FileNotFoundError):
            filesystem.rm_file(key)


def _run_requests[T](filesystem: Any, function: Callable[[T], None], items: list[T]) -> None:
    """Only asynchronous file systems accept calls from several threads."""
    with ThreadPoolExecutor(_MAX_REQUEST_COUNT if filesystem.async_impl else 1) as thread_pool:
        list(thread_pool.map(function, items))


def _create_parent(filesystem: Any, key: str) -> None:
    if not is_in_bucket(key):
        filesystem.makedirs(key.rpartition("/")[0], exist_ok=True)
