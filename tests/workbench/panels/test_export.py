"""The Export panel."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_text, open_panel


@pytest.mark.slow
@pytest.mark.cluster
def test_export_panel_confirms_overwriting_and_never_overwrites_the_input(create_workbench, player_frame):
    player_frame.to_csv("players.csv", index=False)
    original_bytes = Path("players.csv").read_bytes()
    workbench = create_workbench("players.csv")
    workbench.run().wait()
    export_panel = open_panel(workbench, sw.ExportPanel)
    export_panel.format_dropdown.value = "Scores (CSV)"
    Path("players-scores.csv").write_text("mine")
    export_panel.save_button.click()
    assert Path("players-scores.csv").read_text() == "mine"
    export_panel.save_button.click()
    np.testing.assert_allclose(pd.read_csv("players-scores.csv")["score"], workbench.result.scores)

    export_panel.path_input.value = "players.csv"
    export_panel.save_button.click()
    export_panel.save_button.click()
    assert "would replace the input" in get_text(export_panel)
    assert Path("players.csv").read_bytes() == original_bytes

    export_panel.format_dropdown.value = "Whole result, to open again"
    export_panel.save_button.click()
    assert sl.load("players-result.nc").scores.equals(workbench.result.scores)


@pytest.mark.parametrize("format_name", ["Report (HTML)", "Scores (CSV)", "Whole result, to open again"])
def test_export_panel_refuses_a_name_of_another_format(player_result, tmp_path, format_name):
    export_panel = sw.ExportPanel(player_result)
    export_panel.format_dropdown.value = format_name
    export_panel.path_input.value = str(tmp_path / "flags.xlsx")
    export_panel.save_button.click()
    assert "must end in" in get_text(export_panel)
    assert list(tmp_path.iterdir()) == []


def test_export_panel_withdraws_its_confirmation_when_the_result_changes(player_result, tmp_path):
    export_panel = sw.ExportPanel(player_result)
    export_panel.format_dropdown.value = "Scores (CSV)"
    export_panel.path_input.value = str(tmp_path / "flags.csv")
    export_panel.save_button.click()
    assert "Saved" in get_text(export_panel)
    export_panel.state.change(result=player_result.with_threshold(1))
    assert "Saved" not in get_text(export_panel)


@pytest.mark.parametrize("fill", ["empty", "predicted"])
def test_export_panel_writes_cleaned_data(player_frame, tmp_path, fill):
    frame = player_frame.copy()
    frame.loc[7, "x2"] = 50
    export_panel = sw.ExportPanel(sl.detect(frame))
    export_panel.format_dropdown.value = f"Cleaned data, flagged cells {fill}"
    export_panel.path_input.value = str(tmp_path / "cleaned.csv")
    export_panel.save_button.click()
    cleaned = pd.read_csv(tmp_path / "cleaned.csv")
    assert cleaned[["name", "team"]].equals(frame[["name", "team"]])
    assert np.isnan(cleaned.loc[7, "x2"]) if fill == "empty" else 0 <= cleaned.loc[7, "x2"] <= 1
