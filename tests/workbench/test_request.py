"""The generated code that repeats a run."""

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets.request import RunRequest
from subspace_widgets.sources import to_data_source
from tests.workbench.helpers import (
    execute_generated_code,
    get_cells,
    get_text,
    open_panel,
    send_grid_action,
    wait_for_preview,
)


@pytest.mark.slow
@pytest.mark.cluster
def test_generated_code_reproduces_the_settings_of_the_panels(create_workbench, player_frame):
    player_frame.to_csv("it's.csv", index=False)
    workbench = create_workbench()
    data_panel = open_panel(workbench, sw.DataPanel)
    data_panel.source_dropdown.label = "File: it's.csv"
    assert "300 rows · 7 attributes · no gaps · 1 set aside: name" in get_text(wait_for_preview(workbench))
    send_grid_action(data_panel.grid, "click_row", get_cells(data_panel.grid, 1).index("x5"))
    wait_for_preview(workbench).group_dropdown.label = "team"
    assert "5 attributes · no gaps · 2 groups" in get_text(wait_for_preview(workbench))
    method_panel = open_panel(workbench, sw.MethodPanel)
    assert method_panel.method_form.class_dropdown.options[0][0] == "Auto"
    method_panel.method_form.class_dropdown.label, method_panel.model_form.class_dropdown.label = "HiCS", "DB"
    method_panel.method_form.controls["alpha"].value, method_panel.model_form.controls["k"].value = "0.2", "7"
    method_panel.option_inputs["seed"].value = "3"
    workbench.run().wait()
    open_panel(workbench, sw.ScoresPanel).slider.value = 1.5

    columns = ["x0", "x1", "x2", "x3", "x4"]
    expected = sl.detect("it's.csv", sl.HiCS(alpha=0.2), model=sl.DB(k=7), seed=3, by="team", columns=columns)
    for actual_result in (workbench.result, execute_generated_code(workbench)):
        assert actual_result.scores.identical(expected.scores)
        assert actual_result.flags.equals(expected.scores > 1.5)


def test_generated_code_looks_up_a_class_that_the_library_does_not_export(monkeypatch):
    class CustomSearch(sl.HiCS):
        pass

    methods_by_name = sl.methods() | {"CustomSearch": CustomSearch}
    monkeypatch.setattr(sl, "methods", lambda: methods_by_name)
    request = RunRequest(to_data_source("data.csv"), CustomSearch(alpha=0.2), None, {})
    assert "sl.detect('data.csv', sl.methods()['CustomSearch'](alpha=0.2))" in request.generate_code()
