"""The workbench as a whole: linked panels, errors, cancellation and closing."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import ipywidgets
import pytest
from distributed.core import Status

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets.panel import View
from tests.support.clusters import TIMEOUT_SECONDS, wait_until
from tests.workbench.helpers import (
    LONG_RUNNING_METHOD,
    get_cells,
    get_text,
    list_applicable_panels,
    open_panel,
    wait_for_preview,
)


def test_workbench_links_the_row_and_the_selection_across_panels(create_workbench, player_result):
    workbench = create_workbench(player_result)
    workbench.row = "player 200"
    assert str(player_result.explain("player 200")) in get_text(workbench.explanation_panel)
    assert "player 200" in get_cells(workbench.rows_panel.grid)

    open_panel(workbench, sw.SubspacesPanel).plot.selected = [7, 3]
    assert list(workbench.selection.index) == ["player 3", "player 7"]
    assert sorted(get_cells(workbench.rows_panel.grid)) == ["player 3", "player 7"]
    assert workbench.explanation_panel.plot.selected == [3, 7]
    workbench.selection = ["Thomas Müller"]
    assert open_panel(workbench, sw.SubspacesPanel).plot.selected == [0]
    workbench.rows_panel.show_all_button.click()
    assert workbench.rows_panel.grid.page["row_count"] == 300


@pytest.mark.slow
@pytest.mark.cluster
def test_workbench_adds_a_tab_for_an_exported_view(tmp_path):
    package_directory = Path(shutil.copytree(Path(sw.__file__).parent, tmp_path / "subspace_widgets"))
    (package_directory / "panels/mine.py").write_text("from ..panel import View\nclass MinePanel(View): title = 'Mine'")
    init_path = package_directory / "__init__.py"
    init_path.write_text("lazy from .panels.mine import MinePanel as MinePanel\n" + init_path.read_text())
    source_code = """
from subspace_widgets import MinePanel, Workbench
workbench = Workbench()
print(workbench.view_tabs.buttons[MinePanel].description)
workbench.close()
"""
    assert subprocess.check_output([sys.executable, "-c", source_code], cwd=tmp_path, text=True) == "Mine\n"


@pytest.mark.slow
@pytest.mark.cluster
def test_workbench_shows_input_errors_without_traceback_and_recovers(create_workbench, player_frame):
    workbench = create_workbench()
    assert "Choose data first" in get_text(workbench.run().run_panel)

    open_panel(workbench, sw.DataPanel).path_input.value = "absent <b>.csv"
    assert "absent <b>.csv" in get_text(wait_for_preview(workbench))
    with pytest.raises(sl.InputError):
        workbench.run().wait()
    assert "absent <b>.csv" in get_text(workbench.run_panel)
    assert "Traceback" not in get_text(workbench)

    workbench.state.open_data(player_frame)
    method_form = open_panel(workbench, sw.MethodPanel).method_form
    method_form.class_dropdown.label = "HiCS"
    method_form.controls["alpha"].value = "7"
    with pytest.raises(sl.InputError, match="alpha"):
        workbench.run().wait()
    method_form.controls["alpha"].value = ""
    assert workbench.run().wait().method == sl.HiCS()
    assert "alpha must" not in get_text(workbench)


@pytest.mark.slow
@pytest.mark.cluster
def test_cancel_keeps_the_previous_result(create_workbench):
    workbench = create_workbench(sl.planted(3000, 30), "fullspace")
    previous_result = workbench.run().wait()
    workbench.state.change(method=LONG_RUNNING_METHOD)
    workbench.run()
    wait_until(lambda: "of 435" in get_text(workbench.run_panel))
    with pytest.raises(TimeoutError):
        workbench.wait(0.01)
    workbench.run_panel.cancel_button.click()
    with pytest.raises(sl.Cancelled):
        workbench.wait(TIMEOUT_SECONDS)
    assert workbench.result is previous_result
    assert not workbench.run_panel.run_button.disabled


@pytest.mark.slow
@pytest.mark.cluster
def test_close_during_a_run_leaks_no_thread_widget_or_cluster(create_workbench, player_frame):
    create_workbench(player_frame).close()  # creates the stylesheet and BokehJS widgets, which are shared
    previous_widget_ids, previous_threads = set(ipywidgets.widgets.widget._instances), set(threading.enumerate())
    workbench = create_workbench(sl.planted(3000, 30), "hics")
    workbench.run().wait()
    for panel_class in list_applicable_panels(workbench):
        open_panel(workbench, panel_class)
    cluster = workbench.state.cluster_monitor.connection_future.result().client.cluster
    workbench.state.change(method=LONG_RUNNING_METHOD)
    workbench.run()
    wait_until(lambda: "of 435" in get_text(workbench.run_panel))
    workbench.close()

    assert cluster.status == Status.closed
    open_widgets = ipywidgets.widgets.widget._instances
    assert [open_widgets[widget_id] for widget_id in set(open_widgets) - previous_widget_ids] == []
    # Dask keeps one idle thread of its own for the life of the process.
    wait_until(
        lambda: all(thread.name.startswith("Dask-Offload") for thread in set(threading.enumerate()) - previous_threads)
    )


@pytest.mark.slow
def test_add_view_creates_a_linked_tab_for_an_external_view(create_workbench, player_result):
    class RowNumberPanel(View):
        title = "Row number"
        watches = ("row",)

        def build(self):
            return [ipywidgets.Label()]

        def draw(self, changed):
            self.children[0].value = str(self.state.row)

    workbench = create_workbench(player_result)
    workbench.add_view(RowNumberPanel)
    workbench.add_view(RowNumberPanel)
    buttons = {button.description: button for button in workbench.view_tabs.children[0].children}
    assert len(buttons) == len(workbench.view_tabs.children[0].children)
    assert list(buttons).index("Graph") < list(buttons).index("Row number") < list(buttons).index("Export")
    buttons["Row number"].click()
    workbench.row = "player 7"
    assert workbench.view_tabs.panels[RowNumberPanel].children[0].value == "7"
    with pytest.raises(sl.InputError, match="expected a subclass of View"):
        workbench.add_view(sw.DataPanel)
