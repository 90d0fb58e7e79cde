from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK_PATHS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.cluster
@pytest.mark.parametrize("notebook_path", NOTEBOOK_PATHS, ids=lambda notebook_path: notebook_path.stem)
def test_notebook_runs_without_errors_or_warnings(notebook_path, tmp_path):
    notebook = nbformat.read(notebook_path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "notebooks are committed without outputs"

    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    output_texts = [output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [text for text in output_texts if "Warning" in text or "Traceback" in text]
    # Panels show their errors instead of raising them.
    widget_states = (
        notebook.metadata.get("widgets", {}).get("application/vnd.jupyter.widget-state+json", {}).get("state", {})
    )
    widget_values = [str(widget["state"].get("value")) for widget in widget_states.values()]
    assert not [value for value in widget_values if "sl-error" in value]
