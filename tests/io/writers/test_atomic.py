"""Atomic replacement, and the permissions that it keeps."""

import errno
import os
import stat
import struct

import pytest

from subspace_lab.io.writers.atomic import ConcurrentWriteError, remove_drafts, replace_atomically


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write_text(path, text):
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def encode_acl(user_id):
    """Linux's binary form of an ACL that lets one further user read."""
    entries = [(0x01, 6, -1), (0x02, 4, user_id), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_replace_atomically_keeps_old_file_on_error(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(KeyError), replace_atomically(tmp_path / "a") as temporary_path:
        temporary_path.write_text("new")
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replace_atomically_keeps_modes_inside_directory(tmp_path):
    (store := tmp_path / "a.zarr").mkdir(0o750)
    (store / "old").touch(0o600)
    with replace_atomically(store) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "new").touch(0o644)
    assert (get_mode(store), get_mode(store / "new")) == (0o750, 0o600)


def test_replace_atomically_keeps_group_or_drops_its_access(monkeypatch, tmp_path):
    (path := tmp_path / "a").touch(0o640)
    other_groups = {4242} if os.geteuid() == 0 else set(os.getgroups()) - {path.stat().st_gid}
    if not other_groups:
        pytest.skip("the user has only one group")
    os.chown(path, -1, group_id := other_groups.pop())
    write_text(path, "new")
    assert (path.stat().st_gid, get_mode(path)) == (group_id, 0o640)

    def deny_chown(*arguments):
        raise PermissionError(errno.EPERM, "not a member")

    monkeypatch.setattr(os, "chown", deny_chown)
    write_text(path, "newer")
    assert get_mode(path) == 0o600


def test_replace_atomically_keeps_acl_and_inherits_none(tmp_path):
    with_acl, without_acl = tmp_path / "a", tmp_path / "b"
    with_acl.touch()
    without_acl.touch(0o640)
    try:
        os.setxattr(with_acl, "system.posix_acl_access", encode_acl(1234))
        os.setxattr(tmp_path, "system.posix_acl_default", encode_acl(5678))
    except OSError, AttributeError:
        pytest.skip("the file system has no POSIX ACLs")
    write_text(with_acl, "new")
    write_text(without_acl, "new")
    assert os.getxattr(with_acl, "system.posix_acl_access") == encode_acl(1234)
    assert "system.posix_acl_access" not in os.listxattr(without_acl)


def test_remove_drafts_fails_writer_that_recreates_its_directory(tmp_path):
    with pytest.raises(ConcurrentWriteError), replace_atomically(tmp_path / "a.zarr") as temporary_path:
        remove_drafts(tmp_path / "a.zarr")
        temporary_path.mkdir(parents=True)
    assert list(tmp_path.iterdir()) == []
