"""The arguments with which `subspace-lab lab` starts JupyterLab."""

import io
import tempfile
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qs

import pytest
from jupyter_server.serverapp import ServerApp
from traitlets.config.loader import KVArgParseConfigLoader

import subspace_lab as sl
from subspace_lab.cli.lab import build_lab_arguments, format_lab_arguments


@pytest.mark.parametrize(
    ("file_name", "read_only_names", "expected_root", "expected_path"),
    [
        ("work/my data/a b.csv", [], "work", "my data/a b.csv"),
        ("other/a.csv", [], "other", "a.csv"),
        ("work/.cache/a.csv", [], "work", "{base}/work/.cache/a.csv"),
        ("other/a.csv", ["other"], "work", "{base}/other/a.csv"),
        ("work/a.csv", ["work"], "home", "{base}/work/a.csv"),
        ("work/raw/a.csv", ["raw"], "work", "{base}/work/raw/a.csv"),
    ],
)
def test_build_lab_arguments_selects_a_writable_root_and_a_reachable_path(
    tmp_path, monkeypatch, file_name, read_only_names, expected_root, expected_path
):
    data_path = tmp_path / file_name
    for directory in (tmp_path / "work", tmp_path / "home", data_path.parent):
        directory.mkdir(parents=True, exist_ok=True)
    data_path.touch()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")

    def create_temporary_file(dir):  # permission bits do not restrict the root user, who runs the tests in a container
        if dir.name in read_only_names:
            raise PermissionError(dir)
        return io.BytesIO()

    monkeypatch.setattr(tempfile, "TemporaryFile", create_temporary_file)
    root_argument, _, redirect_argument = build_lab_arguments(str(data_path))
    assert root_argument == f"--ServerApp.root_dir={tmp_path / expected_root}"
    query = parse_qs(redirect_argument.partition("?")[2])
    assert query == {"subspace-lab": [expected_path.format(base=tmp_path.as_posix())]}


def test_build_lab_arguments_refuses_a_missing_file(tmp_path):
    with pytest.raises(sl.InputError, match="There is no file"):
        build_lab_arguments(str(tmp_path / "absent.csv"))


@pytest.mark.parametrize(
    ("data_path", "root_directory", "expected_path"),
    [
        (r"C:\Users\Jo Doe\new data\run 1.csv", r"C:\Users\Jo Doe", "new data/run 1.csv"),
        (r"c:\users\jo doe\a+b & 50% {é}=#.csv", r"C:\Users\Jo Doe", "a+b & 50% {é}=#.csv"),
        (r"C:\Users\Jo Doe\.cache\a b.csv", r"C:\Users\Jo Doe", "C:/Users/Jo Doe/.cache/a b.csv"),
        (r"D:\test rig\a b.csv", r"C:\Users\Jo Doe", "D:/test rig/a b.csv"),
        (r"D:\a b.csv", "D:\\", "a b.csv"),
        (r"\\server\lab share\a b.csv", r"C:\Users\Jo Doe", "//server/lab share/a b.csv"),
    ],
)
def test_format_lab_arguments_passes_windows_paths_through_the_parsers_of_jupyter(
    data_path, root_directory, expected_path
):
    arguments = format_lab_arguments(PureWindowsPath(data_path), PureWindowsPath(root_directory), True)
    server_config = KVArgParseConfigLoader(arguments, classes=[ServerApp]).load_config().ServerApp
    assert server_config.root_dir == root_directory
    redirect_url = server_config.tornado_settings["default_url"].format()  # as Tornado's RedirectHandler does
    assert parse_qs(redirect_url.removeprefix("lab?")) == {"subspace-lab": [expected_path]}
    assert PureWindowsPath(root_directory, expected_path) == PureWindowsPath(data_path)
