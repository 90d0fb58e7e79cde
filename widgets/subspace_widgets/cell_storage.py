"""Storage in the metadata of the notebook cell that is running, so that it is saved and copied with the notebook.

JupyterLab sends a cell's metadata with each execution request, and the front end (cell_storage.js) writes it.
"""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython

from subspace_lab.plots.live import read_widget_script

METADATA_KEY = "subspace_lab"
_storage_counts: Counter[str] = Counter()  # by execution request; one cell may create several workbenches


class CellStorage(anywidget.AnyWidget):
    """One JSON object in the running cell's metadata. Outside JupyterLab it starts empty, and stores nothing.

    Attributes
    ----------
    initial_content : dict
        What the previous execution of the cell stored.
    """

    _esm = read_widget_script(Path(__file__).with_name("cell_storage.js"))
    metadata_key = traitlets.Unicode(METADATA_KEY).tag(sync=True)
    cell_id = traitlets.Unicode().tag(sync=True)
    entry_key = traitlets.Unicode().tag(sync=True)
    content_json = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        request = _get_execution_request()
        request_id, cell_metadata = request.get("header", {}).get("msg_id", ""), request.get("metadata", {})
        entry_key = str(_storage_counts[request_id])
        _storage_counts[request_id] += 1
        super().__init__(cell_id=str(cell_metadata.get("cellId", "")), entry_key=entry_key, layout={"display": "none"})
        entries = cell_metadata.get(METADATA_KEY)
        content = entries.get(entry_key) if isinstance(entries, dict) else None
        self.initial_content: dict[str, Any] = content if isinstance(content, dict) else {}

    def write(self, content: dict[str, Any]) -> None:
        """Replace the stored object."""
        self.content_json = json.dumps(content, allow_nan=False)

    def on_connected(self, callback: Callable[[], object]) -> None:
        """Call `callback` each time that a browser loads this widget, which is after the cell has ended."""
        self.on_msg(lambda *_: callback())


def _get_execution_request() -> dict[str, Any]:
    shell = get_ipython()
    return shell.get_parent() if hasattr(shell, "get_parent") else {}
