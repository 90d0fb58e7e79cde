"""fsspec URLs. Input is downloaded, and so is an outline of an output, so that the local readers and checks apply."""

import atexit
import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

lazy import fsspec

from ..errors import InputError, ResourceError, translate_resource_errors

_URL_START = re.compile(r"([a-zA-Z][\w+.-]+::)*[a-zA-Z][\w+.-]+://")
_USER_INFORMATION = re.compile(r"(?<=://)([^/:]*:(?!\d+/).*|[^/]*)@")
_QUERY = re.compile(r"\?.*=.*", re.S)
_TABLE_FORMAT_MARKERS = ("_delta_log", ".hoodie", "metadata/*.metadata.json*")
_download_directories: dict[tuple[str, ...], Path] = {}  # by the names and versions of the files


class RemotePath(Path):
    """A URL without credentials. Only `filesystem` has those, and it is not pickled."""

    filesystem: Any
    key: str

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)


def is_url(name: Any) -> bool:
    return isinstance(name, RemotePath) or (isinstance(name, str) and _URL_START.match(name) is not None)


def redact_url(url: str) -> str:
    """Remove the user, the password and the query, which may hold a signature."""
    url = _USER_INFORMATION.sub("", url)
    return re.split(r"[?#]", url)[0] if url.lower().startswith("http") else _QUERY.sub("", url)


def open_url(url: str | os.PathLike) -> RemotePath:
    """Connect to the file system of `url`, with the options in fsspec's configuration."""
    if isinstance(url, RemotePath) and hasattr(url, "filesystem"):
        return url
    url = os.fspath(url)
    if url.lower().startswith(("file://", "local://")):
        raise InputError("Name a local file by its path, without file://.")
    if "::" in url.partition("://")[0] or url.count("://") > 1 + ("?" in url):
        raise InputError("Chained URLs are not supported; name the file with one protocol.")
    path = RemotePath(redact_url(url))
    if ".." in path.parts:
        raise InputError(f"{str(path)!r} must not contain '..'.")
    path.filesystem, path.key = call_remote(
        path, "opened", lambda: fsspec.url_to_fs(url, skip_instance_cache=True, use_listings_cache=False)
    )
    return path


def list_remote_paths(url: str | os.PathLike) -> list[RemotePath]:
    """Return `url` if it exists, or else its matches as a glob pattern."""
    path = open_url(url)
    if call_remote(path, "read", lambda: _get_type(path)):
        return [path]
    has_wildcard = re.search(r"[*?[]", str(path)) and not _is_http(path)
    matches = []
    for key in call_remote(path, "read", lambda: path.filesystem.glob(path.key)) if has_wildcard else []:
        matches.append(match := RemotePath(str(path).removesuffix(path.key) + key))
        match.filesystem, match.key = path.filesystem, key
    if not matches:
        raise InputError(f"There is no file {str(path)!r}; check its name and your access to it.")
    return matches


def fetch_paths(paths: Sequence[Path]) -> list[Path]:
    """Replace each URL with a local copy, which lasts until the process ends, since lazy arrays read from it."""
    remote_paths = [path for path in paths if isinstance(path, RemotePath)]
    if not remote_paths:
        return list(paths)
    listings = {path: call_remote(path, "read", _list_files, path) for path in remote_paths}
    version = tuple(f"{path}{sorted(files.items())}" for path, files in listings.items())
    if version not in _download_directories or any(map(_is_http, remote_paths)):
        directory = _create_download_directory()
        for path, files in listings.items():
            call_remote(path, "read", _download, path, list(files), directory)
        if len(remote_paths) > 1:
            call_remote(remote_paths[0], "read", _mirror_table_markers, remote_paths, directory)
        _download_directories[version] = directory
    directory = _download_directories[version]
    return [_join_below(directory, path.parts) if isinstance(path, RemotePath) else path for path in paths]


def read_member(store: Path, name: str) -> bytes:
    """Read the file with the relative path `name` in a local or remote directory."""
    if not isinstance(store, RemotePath):
        return (store / name).read_bytes()
    store = open_url(store)

    def read_if_present() -> bytes | None:
        with suppress(FileNotFoundError):
            return store.filesystem.cat_file(f"{store.key}/{name}")
        return None

    if (content := call_remote(store, "read", read_if_present)) is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{store}/{name}")
    return content


def _create_download_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="subspace-lab-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory).resolve()


def is_remote_input(target: RemotePath, inputs: Iterable[Path]) -> bool:
    """Whether `target` is one of `inputs`, lies in one or holds one. A protocol may have aliases, as s3 and s3a."""
    protocols = target.filesystem.protocol
    protocols = {protocols} if isinstance(protocols, str) else set(protocols)
    return any(
        source.parts[0].removesuffix(":").lower() in protocols
        and all(map(str.__eq__, source.parts[1:], target.parts[1:], strict=False))
        for source in inputs
    )


def is_in_bucket(key: str) -> bool:
    """Whether `key` names an object in a bucket, which has no directories."""
    return not key.startswith("/")


def mirror_target(target: RemotePath, directory: Path, needs_content: bool) -> Path:
    """Copy into `directory` enough of an output's present content to decide whether it may be replaced."""
    if _is_http(target):
        raise InputError(f"{str(target)!r} is not writable; choose another path.")
    if re.search(r"[*?[]", target.key):  # fsspec would delete all that it matches as a pattern
        raise InputError(f"{str(target)!r} must not contain *, ? or [; choose another name.")
    filesystem, local_path = target.filesystem, directory / target.name

    def copy_outline() -> None:
        target_type = _get_type(target)
        if target_type is None and is_in_bucket(target.key):
            filesystem.info(target.key.partition("/")[0])  # the bucket must exist
        elif target_type == "directory":
            local_path.mkdir()
            for member in filesystem.ls(target.key, detail=True):
                member_path = _join_below(local_path, [PurePosixPath(member["name"]).name])
                if member_path.name == ".zattrs":
                    filesystem.get_file(member["name"], str(member_path))
                elif member["type"] == "directory":
                    member_path.mkdir(exist_ok=True)
                else:
                    member_path.touch()
        elif target_type and needs_content:
            filesystem.get_file(target.key, str(local_path))

    call_remote(target, "written", copy_outline)
    return local_path


def _is_http(path: RemotePath) -> bool:
    return str(path).lower().startswith("http")


def _get_type(path: RemotePath) -> str | None:
    """Unlike fsspec's `exists`, this does not take a refusal or an outage for a missing file."""
    try:
        return path.filesystem.info(path.key)["type"]
    except FileNotFoundError:
        return None


def _list_files(path: RemotePath) -> dict[str, str]:
    """Return the key and the version of each file in `path`."""
    information = path.filesystem.info(path.key)
    files = path.filesystem.find(path.key, detail=True) if information["type"] == "directory" else {}
    return {key: repr(details) for key, details in (files or {path.key: information}).items()}


def _download(path: RemotePath, keys: list[str], directory: Path) -> None:
    for key in keys:
        if key == path.key or not key.endswith("/"):
            local_path = _join_below(directory, [*path.parts, *key.removeprefix(path.key).split("/")])
            local_path.parent.mkdir(parents=True, exist_ok=True)
            path.filesystem.get_file(key, str(local_path))


def _mirror_table_markers(paths: list[RemotePath], directory: Path) -> None:
    """The Parquet reader refuses parts of a Delta Lake, Hudi or Iceberg table, by markers in their ancestors."""
    ancestors = {
        (path.filesystem, str(parent_key), parent.parts)
        for path in paths
        if not _is_http(path)
        for parent_key, parent in zip(PurePosixPath(path.key).parents, path.parents, strict=False)
        if parent_key.name
    }
    for filesystem, key, parts in ancestors:
        for pattern in _TABLE_FORMAT_MARKERS:
            if filesystem.glob(f"{key}/{pattern}"):
                _join_below(directory, [*parts, pattern.replace("*", "")]).mkdir(parents=True, exist_ok=True)


def _join_below(directory: Path, parts: Sequence[str]) -> Path:
    if ".." in parts:
        raise InputError("The name of a remote file must not contain '..'.")
    return directory.joinpath(*(part.replace(":", "_") for part in parts[:2]), *parts[2:])


def call_remote(path: RemotePath, participle: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A library's message may quote credentials, so only the type of its error is reported, and never chained."""
    try:
        with translate_resource_errors(f"transferring {str(path)!r}"):
            return function(*arguments)
    except InputError:
        raise
    except ImportError:
        cause = "its protocol needs a package that is not installed, such as s3fs for s3://"
    except PermissionError:
        cause = "access is denied; check the credentials"
    except FileNotFoundError:
        cause = "its bucket or directory does not exist"
    except ResourceError as error:
        raise error from None
    except Exception as error:
        cause = f"{type(error).__name__}; check the URL, the connection and the credentials"
    raise InputError(f"{str(path)!r} cannot be {participle}: {cause}.")
