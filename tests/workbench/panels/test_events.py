"""The Events panel."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_text, open_panel, send_grid_action


@pytest.mark.slow
@pytest.mark.parametrize("time_kind", ["year", "calendar", "duration", None])
def test_events_panel_applies_to_every_kind_of_time_coordinate(create_workbench, time_kind):
    data = sl.planted(300, 4).drop(columns="outlier")
    if time_kind == "year":
        data.insert(0, "year", np.arange(1700, 2000))
    elif time_kind:
        days = xr.date_range("2000", periods=300, calendar="360_day", use_cftime=True)
        steps = days if time_kind == "calendar" else pd.to_timedelta(np.arange(300), "h")
        data = xr.Dataset({name: ("step", column) for name, column in data.items()}, {"step": steps})
    workbench = create_workbench(
        sl.detect(data, "fullspace", share=0.03, **({"label": "year"} if time_kind == "year" else {}))
    )
    assert sw.EventsPanel.is_applicable(workbench.state) == bool(time_kind)
    assert ("Events (CSV)" in open_panel(workbench, sw.ExportPanel).format_dropdown.options) == bool(time_kind)
    if time_kind:
        events_panel = open_panel(workbench, sw.EventsPanel)
        send_grid_action(events_panel.grid, "click_row", 1)
        assert workbench.row == workbench.result.events().nlargest(2, "score")["peak"].iloc[1]
        assert events_panel.error_text.value == ""
        workbench.state.change(result=workbench.result.with_threshold(1e9))
        assert "No step is flagged" in get_text(events_panel)
