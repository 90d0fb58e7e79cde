"""Verdicts by button and key, and the Patterns panel."""

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_cells, get_text, open_panel, send_grid_action


def list_reviews(workbench):
    return workbench.result.reviews[["position", "verdict", "note"]].fillna("").to_numpy().tolist()


def test_review_panel_marks_advances_and_undoes(create_workbench, player_result):
    workbench = create_workbench(player_result)
    review_panel, grid, first_position = workbench.review_panel, workbench.rows_panel.grid, workbench.state.row
    review_panel.note_input.value = "<b>typo"
    review_panel.outlier_button.click()
    second_position = workbench.state.row
    assert second_position == player_result.mark_rows_at([first_position], "outlier").ranking(1, reviewed=False)[0]
    assert review_panel.note_input.value == ""
    send_grid_action(grid, "key", "k")
    assert list_reviews(workbench) == [[first_position, "outlier", "<b>typo"], [second_position, "ok", ""]]
    assert "2 rows reviewed, with 1 outlier." in get_text(review_panel)

    workbench.state.change(row=first_position)
    assert (review_panel.note_input.value, get_cells(grid, 2)[0]) == ("<b>typo", "outlier")
    review_panel.ok_button.click()
    review_panel.undo_button.click()
    send_grid_action(grid, "key", "u")
    assert list_reviews(workbench) == [[first_position, "outlier", "<b>typo"]]
    assert workbench.state.row == second_position


def test_patterns_panel_filters_the_rows_and_confines_the_review(create_workbench):
    frame = sl.planted(400, 4).drop(columns="outlier")
    frame.loc[10:15, "x0"] += [40, 50, 60, 70, 80, 90]
    frame.loc[20:24, "x3"] -= [45, 55, 65, 75, 85]
    workbench = create_workbench(sl.detect(frame))
    grid = open_panel(workbench, sw.PatternsPanel).grid
    grid.query = "x0 high"
    send_grid_action(grid, "click_row", grid.page["keys"][0])
    assert sorted(workbench.rows_panel.grid.matching_keys) == list(range(10, 16))
    for _ in range(7):
        workbench.review_panel.outlier_button.click()
    assert sorted(workbench.result.reviews.index) == list(range(10, 16))
    assert get_cells(grid, 2)[0] == "6"
    send_grid_action(grid, "click_row", grid.page["keys"][0])
    assert workbench.state.selection == ()
