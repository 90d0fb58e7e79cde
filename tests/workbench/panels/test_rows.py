"""The Rows panel and its grid."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_cells, send_grid_action


def test_rows_panel_pages_sorts_searches_and_selects(player_result):
    panel = sw.RowsPanel(player_result)
    grid, ranked_rows = panel.grid, player_result.top(300)
    assert get_cells(grid) == list(ranked_rows.index[:12])
    send_grid_action(grid, "move_page", 1)
    assert get_cells(grid) == list(ranked_rows.index[12:24])
    panel.attribute_dropdown.label = "x1"
    send_grid_action(grid, "sort", 2)
    assert get_cells(grid) == list(ranked_rows["x1"].nlargest(12).index)
    send_grid_action(grid, "sort", 2)
    assert get_cells(grid) == list(ranked_rows["x1"].nsmallest(12).index)
    grid.query = "MULLER tho"
    assert get_cells(grid) == ["Thomas Müller"]
    send_grid_action(grid, "click_row", grid.page["keys"][0])
    assert panel.state.row == 0


def search_rows(panel, query):
    panel.grid.query = query
    assert panel.error_text.value == ""
    return panel.grid.matching_keys.tolist()


def test_rows_panel_finds_letters_without_accents_and_accompanying_text(player_frame):
    frame = player_frame.assign(name=["Alexander Sørloth", "Łukasz Piszczek", *player_frame["name"][2:]])
    frame["team"] = ["Leipzig", "Dortmund", "Bayern Munich"] * 100
    panel = sw.RowsPanel(sl.detect(frame, "fullspace"))
    assert search_rows(panel, "sorloth") == [0]
    assert search_rows(panel, "lukasz dortmund") == [1]
    assert sorted(search_rows(panel, "Bayern")) == list(range(2, 300, 3))
    assert search_rows(panel, "player 2")[0] == 2
    assert search_rows(panel, "nobody") == []


@pytest.mark.slow
def test_rows_panel_searches_beyond_the_displayed_sample():
    frame = sl.planted(9000, 4).set_axis(pd.date_range("2004-03-10", periods=9000, freq="h", name="time"))
    panel = sw.RowsPanel(sl.detect(frame, "fullspace"))
    assert sorted(search_rows(panel, "2004-11-22")) == np.flatnonzero(frame.index.normalize() == "2004-11-22").tolist()


def test_rows_panel_finds_only_the_grid_cell_whose_label_is_typed():
    values = np.random.default_rng(0).normal(size=(2, 12, 12))
    coordinates = {"lat": np.arange(-6.0, 6), "lon": np.arange(12.0)}
    dataset = xr.Dataset({"a": (("lat", "lon"), values[0]), "b": (("lat", "lon"), values[1])}, coordinates)
    panel = sw.RowsPanel(sl.detect(dataset, "fullspace"))
    assert search_rows(panel, "lat 1.0 · lon 1.0") == [7 * 12 + 1]
    assert get_cells(panel.grid) == ["lat 1.0 · lon 1.0"]


def test_rows_panel_lists_and_searches_categories(player_result):
    panel = sw.RowsPanel(player_result)
    panel.attribute_dropdown.label = "team"
    assert sorted(search_rows(panel, "blue")) == list(range(1, 300, 2))
    assert set(get_cells(panel.grid, 2)) == {"blue"}
