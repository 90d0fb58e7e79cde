"""The command `subspace-lab lab`, which starts JupyterLab with the workbench on a file."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from urllib.parse import urlencode

lazy from jupyterlab.labapp import LabApp

from ..errors import InputError
lazy from ..plots.locations import format_location


def start_lab(file_name: str | None, server_arguments: Sequence[str]) -> None:
    """Serve JupyterLab until it is shut down. It runs in this process, so no argument needs shell quoting."""
    LabApp.launch_instance([*build_lab_arguments(file_name), *server_arguments])


def build_lab_arguments(file_name: str | None) -> list[str]:
    """Return the JupyterLab options that open `file_name`, with a root directory that can hold a new notebook."""
    if file_name is None:
        return []
    data_path = Path(os.path.abspath(file_name))  # noqa: PTH100, since links must stay as they are
    if not data_path.exists():
        location = format_location(file_name)
        raise InputError(f"There is no file {location!r}. Write JupyterLab's options with '=', as in --port=8890.")
    return format_lab_arguments(data_path, _select_root_directory(data_path), _is_writable(data_path.parent))


def format_lab_arguments(data_path: PurePath, root_directory: PurePath, is_directory_writable: bool) -> list[str]:
    """Format the options for two absolute paths. A relative `data_path` would put the notebook beside the file."""
    # JupyterLab serves nothing in a dot directory or outside its root. The kernel can open an absolute path.
    if is_directory_writable and data_path.is_relative_to(root_directory):
        relative_path = data_path.relative_to(root_directory)
        if not any(part.startswith(".") for part in relative_path.parent.parts):
            data_path = relative_path
    query = urlencode({"subspace-lab": data_path.as_posix()})
    # JupyterLab prints its default address with "?token=" appended, so the query goes into the redirect from "/".
    redirect = f"--ServerApp.tornado_settings=default_url=lab?{query}"
    return [f"--ServerApp.root_dir={root_directory}", "--LabApp.default_url=/", redirect]


def _select_root_directory(data_path: Path) -> Path:
    working_directory = Path.cwd()
    candidates = [data_path.parent, working_directory, Path.home()]
    if data_path.is_relative_to(working_directory):
        candidates.insert(0, working_directory)
    for directory in candidates:
        if _is_writable(directory):
            return directory
    raise InputError("The workbench needs a writable directory for its notebook. Change to one, and start it again.")


def _is_writable(directory: Path) -> bool:
    """Try to create a file, because `os.access` calls every directory writable on Windows."""
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True
