"""The files and variables that the workbench and the JupyterLab plugin offer."""

import json
import re
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from sklearn.ensemble import IsolationForest

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import (
    open_panel,
)


@pytest.mark.slow
@pytest.mark.cluster
def test_notebook_variables_are_listed_and_named_in_the_generated_code(create_workbench, player_frame):
    shell = InteractiveShell.instance()
    try:
        forest = IsolationForest(n_estimators=5, random_state=0)
        shell.user_ns.update(table=player_frame, forest=forest, number=3)
        workbench = create_workbench(None, "fullspace", model=forest)
        source_dropdown = open_panel(workbench, sw.DataPanel).source_dropdown
        assert [name for name, _ in source_dropdown.options if name.startswith("Variable")] == ["Variable: table"]
        source_dropdown.label = "Variable: table"
        assert open_panel(workbench, sw.MethodPanel).model_form.class_dropdown.label == "IsolationForest (as given)"
        shell.user_ns["table"] = player_frame.head(100)
        assert workbench.run().wait().sizes["rows"] == 100
        assert "sl.detect(table, sl.FullSpace(), model=forest)" in workbench.call
    finally:
        InteractiveShell.clear_instance()


def test_plugin_extensions_match_those_of_the_library():
    source_code = (Path(__file__).parents[2] / "widgets/labextension/src/files.ts").read_text()
    text_extensions, compression_extensions, binary_extensions = (
        re.findall("'(.*?)'", line) for line in re.findall(r"= \[('.*)\];", source_code)
    )
    assert {extension + compression for extension in text_extensions for compression in compression_extensions} | set(
        binary_extensions
    ) == set(sl.ENDINGS)


@pytest.mark.parametrize("manifest_name", ["package.json", "dist/package.json"])
def test_plugin_has_the_version_of_the_package(manifest_name):
    manifest_path = Path(__file__).parents[2] / "widgets/labextension" / manifest_name
    assert json.loads(manifest_path.read_text())["version"] == sl.__version__
