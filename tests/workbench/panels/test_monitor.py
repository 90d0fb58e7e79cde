"""The Monitor panel."""

import threading

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets import demos
from tests.support.clusters import wait_until
from tests.workbench.helpers import get_cells, get_text, open_panel

pytestmark = pytest.mark.slow


def test_monitor_panel_follows_a_growing_file_and_lists_its_events(create_workbench):
    frame = demos.sensors(days=20).sel(station="park", drop=True).to_dataframe().iloc[260:]
    frame.iloc[200:203, frame.columns.get_loc("pressure")] = 2000
    result = sl.detect(frame[:180])
    workbench = create_workbench(result)
    panel = open_panel(workbench, sw.MonitorPanel)
    frame[180:200].to_csv("log.csv")
    panel.path_input.value = "log.csv"
    panel.start_button.click()
    wait_until(lambda: "of 20 new rows" in get_text(panel))
    frame[200:203].to_csv("log.csv", mode="a", header=False)
    wait_until(lambda: "of 23 new rows" in get_text(panel))
    with workbench.state.lock:
        assert panel.error_text.value == ""
        assert "pressure" in get_cells(panel.grid, -1)[0]
        expected_scores = result.create_monitor().update(frame[180:203]).row_scores
        assert workbench.state.follow_status.scores == pytest.approx(expected_scores)

    panel.stop_button.click()
    wait_until(lambda: "Stopped following" in get_text(panel))
    panel.start_button.click()
    workbench.close()
    assert "subspace-lab-follower" not in [thread.name for thread in threading.enumerate()]


def test_monitor_panel_reports_unusable_paths_and_files(create_workbench, player_result, tmp_path):
    panel = open_panel(create_workbench(player_result), sw.MonitorPanel)
    panel.path_input.value = "absent/log.csv"
    panel.start_button.click()
    wait_until(lambda: "sl-error" in panel.status_text.value)
    assert "Traceback" not in get_text(panel)
    (tmp_path / "log.csv").write_text("a,b\n1,2\n3,4\n")
    panel.path_input.value = "log.csv"
    panel.start_button.click()
    wait_until(lambda: "x0" in get_text(panel))
