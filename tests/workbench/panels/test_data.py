"""The Data panel."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import subspace_lab as sl
from subspace_widgets import demos
from tests.support.clusters import TIMEOUT_SECONDS
from tests.workbench.helpers import get_cells, get_text, send_grid_action, wait_for_preview


@pytest.mark.cluster
def test_data_panel_changes_and_restores_sample_dims(create_workbench):
    workbench = create_workbench(demos.sensors(days=4))
    wait_for_preview(workbench).dim_checkboxes["station"].value = False
    assert "96 rows · 27 attributes" in get_text(wait_for_preview(workbench))
    wait_for_preview(workbench).dim_checkboxes["station"].value = True
    assert "288 rows · 9 attributes" in get_text(wait_for_preview(workbench))


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_sets_read_options_and_missing_sentinels(create_workbench):
    csv_lines = [
        f"{row_index % 7},{row_index:03};{row_index * row_index % 31 if row_index % 10 else 77}"
        for row_index in range(40)
    ]
    Path("odd.csv").write_text("\n".join(["a;b", *csv_lines]))
    workbench = create_workbench("odd.csv")
    data_panel = wait_for_preview(workbench)
    data_panel.read_options_accordion.selected_index = 0
    inputs_by_name = {
        get_text(field.children[0]): field.children[1]
        for field in data_panel.read_options_accordion.children[0].children
    }
    inputs_by_name["decimal"].value, inputs_by_name["Missing-value codes"].value = ",", "77"
    wait_for_preview(workbench)
    assert workbench.state.preview.gaps == {"a": 0, "b": 0.1}
    assert workbench.run().wait().rows([5])["a"].item() == 5.005
    inputs_by_name["Missing-value codes"].value = "[]"  # the spelling in the library's note on sentinels
    assert workbench.state.options["missing"] == []


@pytest.mark.cluster
def test_data_panel_can_undo_an_invalid_column_selection(create_workbench, player_frame):
    workbench = create_workbench(player_frame)
    grid = wait_for_preview(workbench).grid
    wait_for_preview(workbench).use_none_button.click()
    assert isinstance(wait_for_preview(workbench).state.preview, sl.InputError)
    send_grid_action(grid, "click_row", get_cells(grid, 1).index("x2"))
    assert wait_for_preview(workbench).state.preview.columns == ("x2",)


@pytest.mark.cluster
def test_data_panel_selects_the_columns_that_match_the_query(create_workbench, player_frame):
    workbench = create_workbench(player_frame)
    data_panel = wait_for_preview(workbench)
    data_panel.use_none_button.click()
    data_panel.grid.query = "x1"
    data_panel.use_all_button.click()
    assert wait_for_preview(workbench).state.preview.columns == ("x1",)
    data_panel.grid.query = "left out"
    assert get_cells(data_panel.grid, 1) == ["x0", "x2", "x3", "x4", "x5"]
    data_panel.grid.query = ""
    data_panel.use_all_button.click()
    assert len(wait_for_preview(workbench).state.preview.columns) == 6


@pytest.mark.slow
def test_preview_reads_a_netcdf_file_that_another_thread_is_reading(tmp_path):
    """The NetCDF library crashes when two threads use it, and on string variables of a file that is open twice."""
    demos.sensors(days=4).to_netcdf(tmp_path / "sensors.nc")
    source_code = """
import subspace_lab as sl, xarray as xr
from concurrent.futures import ThreadPoolExecutor
lazy = xr.open_dataset("sensors.nc", cache=False)
tasks = [lambda: sl.preview("sensors.nc").rows, lambda: sl.preview("sensors.nc").rows, lambda: lazy.wind.values.size]
print(set(ThreadPoolExecutor(3).map(lambda task: task(), tasks * 25)))
"""
    process = subprocess.run(
        [sys.executable, "-c", source_code], cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert (process.returncode, process.stdout) == (0, "{288}\n")


def toggle_column(workbench, column_name):
    grid = wait_for_preview(workbench).grid
    grid.query = column_name
    send_grid_action(grid, "click_row", grid.page["keys"][0])


@pytest.mark.cluster
def test_data_panel_lists_the_columns_when_some_cannot_be_parsed(create_workbench):
    weights = [f"{row_index / 3:.2f} kg" for row_index in range(58)] + ["10.84 lb"] * 2
    sl.planted(60, 4).assign(weight=weights, tare=weights).to_csv("parcels.csv", index=False)
    workbench = create_workbench("parcels.csv")
    assert "10.84 lb" in get_text(wait_for_preview(workbench))
    toggle_column(workbench, "weight")
    assert "'tare'" in get_text(wait_for_preview(workbench))
    toggle_column(workbench, "tare")
    assert wait_for_preview(workbench).state.preview.columns == ("x0", "x1", "x2", "x3")


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_reads_changed_data_again(create_workbench):
    Path("data.csv").write_text("")
    workbench = create_workbench("data.csv", "fullspace")
    data_panel = wait_for_preview(workbench)
    sl.planted(60, 4).to_csv("data.csv", index=False)
    data_panel.source_dropdown.label = "File: data.csv"
    assert "60 rows" in get_text(wait_for_preview(workbench))
    sl.planted(70, 4).to_csv("data.csv", index=False)
    data_panel.source_dropdown.label = "File: data.csv"
    assert "70 rows" in get_text(wait_for_preview(workbench))
    sl.planted(80, 4).to_csv("data.csv", index=False)
    assert workbench.run().wait().sizes["rows"] == 80
    assert "80 rows" in get_text(wait_for_preview(workbench))


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_uses_a_column_again_that_stops_being_the_group(create_workbench):
    frame = sl.planted(120, 4).drop(columns="outlier").assign(cards=[0, 2, 5] * 40)
    workbench = create_workbench(frame, "fullspace", by="cards")
    toggle_column(workbench, "x1")
    wait_for_preview(workbench).group_dropdown.index = 0
    assert workbench.run().wait().columns == ("x0", "x2", "x3", "cards")
    wait_for_preview(workbench).group_dropdown.label = "cards"
    assert wait_for_preview(workbench).state.preview.columns == ("x0", "x2", "x3")


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_offers_only_groups_that_work(create_workbench):
    times = pd.date_range("2024-01-13", periods=120, freq="h")
    frame = sl.planted(120, 4).assign(Date=times.strftime("%d/%m/%Y"), Time=times.strftime("%H.%M.%S"))
    group_names = [name for _, name in wait_for_preview(create_workbench(frame)).group_dropdown.options]
    group_counts = {name: len(sl.preview(frame, by=name).group_names) for name in group_names}
    assert group_counts["Date.hour"] == 24


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_sets_the_time_categories_and_angles(create_workbench):
    frame = sl.planted(120, 4).drop(columns="outlier").assign(gear=[1, 2, 5] * 40, team=["a", "b"] * 60)
    frame = frame.assign(sent=pd.date_range("2024", periods=120), seen=pd.date_range("2025", periods=120))
    workbench = create_workbench(frame)
    for column_name, type_name in (("gear", "category"), ("x1", "hour of the day")):
        type_form = wait_for_preview(workbench).type_form
        type_form.column_dropdown.label = column_name
        type_form.type_dropdown.value = type_name
    wait_for_preview(workbench).time_dropdown.label = "seen"
    assert {"category, 3 levels", "hour of the day"} <= set(get_cells(wait_for_preview(workbench).grid, 3))
    assert workbench.state.options == {"categories": ["gear", "team"], "circular": {"x1": 24}, "time": "seen"}
    assert workbench.run().wait().categories.keys() == {"team", "gear"}
    wait_for_preview(workbench).type_form.type_dropdown.value = "(all automatic)"
    assert workbench.state.options == {"time": "seen"}


@pytest.mark.slow
@pytest.mark.cluster
def test_data_panel_leaves_categories_out_for_a_method_without_them(create_workbench, player_frame):
    workbench = create_workbench(player_frame)
    toggle_column(workbench, "x1")
    assert "6 attributes" in get_text(wait_for_preview(workbench))
    workbench.state.change(method=sl.FullSpace())
    assert "5 attributes" in get_text(wait_for_preview(workbench))
    assert workbench.run().wait().columns == ("x0", "x2", "x3", "x4", "x5")
