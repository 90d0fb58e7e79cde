"""The example data sets."""

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_widgets import demos
from tests.workbench.helpers import (
    execute_generated_code,
    get_cells,
    list_applicable_panels,
    open_panel,
    send_grid_action,
)


@pytest.mark.slow
@pytest.mark.cluster
@pytest.mark.parametrize("demo_title", demos.DEMOS)
def test_demo_is_drawn_by_every_applicable_panel(create_workbench, demo_title):
    workbench = create_workbench()
    open_panel(workbench, sw.DataPanel).source_dropdown.label = f"Demo: {demo_title}"
    assert workbench.run().wait().scores.identical(execute_generated_code(workbench).scores)
    for panel_class in list_applicable_panels(workbench):
        assert open_panel(workbench, panel_class).error_text.value == ""


@pytest.mark.slow
def test_sensor_faults_are_the_top_events_and_name_their_sensor(create_workbench):
    data = demos.sensors()
    workbench = create_workbench(sl.detect(data))
    events_panel = open_panel(workbench, sw.EventsPanel)
    expected_faults = {
        (fault.split(":")[0], fault.split("from ")[1][:16]) for fault in data.attrs["faults"].split("; ")
    }
    assert (
        set(zip(get_cells(events_panel.grid, 0)[:3], get_cells(events_panel.grid, 1)[:3], strict=True))
        == expected_faults
    )
    for row_index in range(3):
        send_grid_action(events_panel.grid, "click_row", row_index)
        assert workbench.row[1] == get_cells(events_panel.grid, 0)[row_index]
        # Of two sensors that only predict each other, either can be the suspect.
        attributes = workbench.explanation_panel.explanation.attributes
        assert any(f"{workbench.row[1]}: {name} from" in data.attrs["faults"] for name in attributes)
