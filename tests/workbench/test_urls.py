"""URLs as the workbench's input and output."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest

import subspace_widgets as sw
from subspace_widgets.previews import load_saved_result
from subspace_widgets.sources import to_data_source
from tests.workbench.helpers import get_text


@pytest.mark.parametrize(
    ("location", "expected_location", "expected_title"),
    [
        ("memory://alice:secret@bucket/table.csv", "memory://bucket/table.csv", "table.csv"),
        ("memory://bucket/table.csv?signature=sec/ret", "memory://bucket/table.csv", "table.csv"),
        ("runs/a:b@c?d=e.csv", "runs/a:b@c?d=e.csv", "a:b@c?d=e.csv"),
    ],
)
def test_to_data_source_keeps_url_credentials_only_for_loading(location, expected_location, expected_title):
    source = to_data_source(location)
    assert source.title == expected_title
    assert source.expression == repr(expected_location)
    assert source.reference == ("path", expected_location)
    assert source.load() == location


def test_export_panel_writes_to_a_url_after_confirmation(player_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filesystem, key = fsspec.filesystem("memory"), f"/{tmp_path.name}/scores.csv"
    filesystem.pipe_file(key, b"previous content")
    export_panel = sw.ExportPanel(player_result)
    export_panel.format_dropdown.value = "Scores (CSV)"
    export_panel.path_input.value = f"memory:/{key}"
    export_panel.save_button.click()
    assert filesystem.cat_file(key) == b"previous content"
    export_panel.save_button.click()
    np.testing.assert_allclose(pd.read_csv(f"memory:/{key}")["score"], player_result.scores)
    assert f"memory:/{key}" in get_text(export_panel.status_text)
    assert list(Path().iterdir()) == []
    filesystem.rm(f"/{tmp_path.name}", recursive=True)


def test_export_panel_redacts_a_url_in_its_confirmation_prompt(player_result):
    export_panel = sw.ExportPanel(player_result)
    export_panel.path_input.value = "memory://alice:secret@bucket/report.html?signature=secret"
    export_panel.save_button.click()
    prompt_text = get_text(export_panel.status_text)
    assert "memory://bucket/report.html may exist" in prompt_text
    assert "secret" not in prompt_text


@pytest.mark.slow
def test_load_saved_result_recognises_a_url_with_a_query(player_result, tmp_path):
    player_result.save(tmp_path / "run.nc")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            result = load_saved_result(f"http://127.0.0.1:{server.server_port}/run.nc?signature=a.b")
        finally:
            server.shutdown()
    np.testing.assert_array_equal(result.scores, player_result.scores)
