"""Copying the owner, group, mode and POSIX ACL of a file or directory tree to its replacement."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_ACL_ATTRIBUTE = "system.posix_acl_access"
_ROOT = Path()


class Permissions(NamedTuple):
    """The access settings of one file or directory."""

    status: os.stat_result
    acl: bytes | None


def read_permissions(root: Path) -> dict[Path, Permissions]:
    """Read the permissions of `root` and its descendants, by relative path. Empty if `root` does not exist."""
    try:
        return {path.relative_to(root): Permissions(path.stat(), _read_acl(path)) for path in _list_tree(root)}
    except FileNotFoundError:
        return {}


def apply_permissions(root: Path, previous: dict[Path, Permissions]) -> None:
    """Give each path under `root` the permissions of its predecessor, or else the most restrictive of its type."""
    if not previous:
        return

    def find_most_restrictive(is_directory: bool) -> Permissions:
        candidates = (entry for entry in previous.values() if stat.S_ISDIR(entry.status.st_mode) == is_directory)
        return min(candidates, key=lambda entry: (entry.status.st_mode & 0o077).bit_count(), default=previous[_ROOT])

    fallbacks = {is_directory: find_most_restrictive(is_directory) for is_directory in (False, True)}
    for path in _list_tree(root):
        _set_permissions(path, previous.get(path.relative_to(root), fallbacks[path.is_dir()]))


def _list_tree(root: Path) -> list[Path]:
    return [root, *root.rglob("*")]


def _read_acl(path: Path) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):  # the path has no ACL, or the file system supports none
            return os.getxattr(path, _ACL_ATTRIBUTE)
    return None


def _set_permissions(path: Path, permissions: Permissions) -> None:
    status = permissions.status
    mode = stat.S_IMODE(status.st_mode)
    if path.is_dir() and not stat.S_ISDIR(status.st_mode):
        mode |= (mode & 0o444) >> 2  # reading a directory's files requires its execute bit
    try:
        if path.stat().st_gid != status.st_gid:
            os.chown(path, -1, status.st_gid)
        if permissions.acl is not None:
            os.setxattr(path, _ACL_ATTRIBUTE, permissions.acl)
        elif _read_acl(path) is not None:  # inherited from the parent's default ACL
            os.removexattr(path, _ACL_ATTRIBUTE)
    except OSError:
        mode &= stat.S_IRWXU  # the other bits would apply to different users
    if stat.S_IMODE(path.stat().st_mode) != mode:
        path.chmod(mode)
    if path.stat().st_uid != status.st_uid:
        with suppress(OSError):  # only a privileged process can change the owner
            os.chown(path, status.st_uid, -1)
