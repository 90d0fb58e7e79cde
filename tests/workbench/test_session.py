"""Settings and decisions that are stored in the notebook. A round trip through JupyterLab is in test_browser.py."""

import json

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets import cell_storage
from tests.workbench.helpers import get_text, open_panel, wait_for_preview

pytestmark = [pytest.mark.slow, pytest.mark.cluster]


@pytest.fixture
def rerun_cell(create_workbench, monkeypatch):
    """A function that creates a workbench in a cell whose metadata holds `content`, and connects a browser to it."""

    def rerun_cell(content, *arguments, **options):
        request = {"header": {"msg_id": object()}, "metadata": {"cellId": "a", "subspace_lab": {"0": content}}}
        monkeypatch.setattr(cell_storage, "_get_execution_request", lambda: request)
        workbench = create_workbench(*arguments, **options)
        workbench.storage._handle_custom_msg({"action": "connected"}, [])
        return workbench

    return rerun_cell


def read_content(workbench):
    return json.loads(workbench.storage.content_json)


def test_session_restores_the_settings_the_last_run_and_the_threshold(create_workbench, rerun_cell, player_frame):
    player_frame.to_csv("players.csv", index=False)
    first = create_workbench()
    assert first.storage.content_json == ""
    first.state.open_data("players.csv", columns=["x0", "x1", "x2"], by="team")
    first.state.change(method=sl.HiCS(alpha=0.2), model=sl.LOF(k=7))
    first.state.set_options(seed=5)
    first.state.change(result=first.run().wait().with_threshold(1.25))
    first.state.change(method=sl.RefOut())  # a setting for the next run

    second = rerun_cell(read_content(first))
    assert second.wait().scores.identical(first.result.scores)
    assert (second.result.threshold, second.call, second.state.method) == (1.25, first.call, sl.RefOut())
    assert read_content(second) == read_content(first)
    second.state.change(method=sl.FullSpace())
    assert second.run().wait().threshold != 1.25


def test_session_yields_to_edited_arguments(create_workbench, rerun_cell, player_frame):
    first = create_workbench(player_frame, "hics")
    first.state.set_options(seed=5)
    assert rerun_cell(read_content(first), player_frame, "hics").state.options == {"seed": 5}
    assert rerun_cell(read_content(first), player_frame, "hics", seed=1).state.options == {"seed": 1}


def test_session_neither_connects_to_a_scheduler_nor_writes_files(create_workbench, rerun_cell, player_frame):
    first = create_workbench(player_frame, "fullspace")
    first.run().wait()
    content = read_content(first) | {"cluster": "absent-scheduler.json"}
    content["settings"]["options"]["out"] = "'scores.zarr'"
    second = rerun_cell(content, player_frame, "fullspace")
    assert (second.state.busy, second.state.cluster_monitor.target, second.state.options) == (False, "", {})
    assert open_panel(second, sw.ComputePanel).address_input.value == "absent-scheduler.json"


def test_session_reports_damaged_metadata(create_workbench, rerun_cell, player_frame):
    first = create_workbench(player_frame)
    first.state.change(method=sl.HiCS())
    content = read_content(first)
    content["settings"]["method"]["parameters"] = "print(1)"
    assert "could not be restored" in get_text(rerun_cell(content, player_frame).run_panel)


def test_workbench_opens_the_path_of_a_saved_result(create_workbench, player_result):
    player_result.save("run.nc")
    workbench = create_workbench("run.nc")
    assert workbench.wait().scores.equals(player_result.scores)
    assert "saved result" in get_text(wait_for_preview(workbench))
    with pytest.raises(sl.InputError, match="is a saved result"):
        workbench.run().wait()


@pytest.mark.parametrize("has_names", [True, False])
def test_session_gives_reviews_back_to_their_rows_only(create_workbench, rerun_cell, player_frame, has_names):
    frame = player_frame if has_names else player_frame.drop(columns="name")
    frame.to_csv("players.csv", index=False)
    first = create_workbench("players.csv", "fullspace")
    first.run().wait()
    first.state.change(row=7)
    first.review_panel.note_input.value = "checked"
    first.review_panel.ok_button.click()
    expected = [[7, "ok", "checked"]]

    def list_reviews(workbench):
        return workbench.wait().reviews[["position", "verdict", "note"]].to_numpy().tolist()

    first.state.set_options(columns=["x0", "x1"])
    assert list_reviews(first.run()) == expected
    content = read_content(first)
    assert list_reviews(rerun_cell(content, "players.csv", "fullspace")) == expected

    frame.iloc[1:].to_csv("players.csv", index=False)
    shifted = rerun_cell(content, "players.csv", "fullspace")
    assert list_reviews(shifted) == ([[6, "ok", "checked"]] if has_names else [])
    assert ("1 review in this notebook could not be matched" in get_text(shifted)) != has_names
    assert len(read_content(shifted)["reviews"]["path: players.csv"]) == 1
