"""The Explanation panel."""

import numpy as np
import pytest

import subspace_lab as sl
import subspace_widgets as sw
from subspace_lab.plots.explanation import create_explanation_scene
from tests.workbench.helpers import get_text


@pytest.mark.slow
def test_explanation_lasso_selects_from_all_rows():
    frame = sl.planted(6000, 4)
    panel = sw.ExplanationPanel(sl.detect(frame, "hics"))
    x_values, y_values = (frame[name] for name in panel.explanation.attributes[:2])
    assert "of 6,000 rows. The lasso also selects the others." in get_text(panel)

    def send_lasso(polygon, mode):
        panel.plot._handle_custom_msg({"drawn_positions": [], "polygon": polygon, "mode": mode}, [])
        return list(panel.state.selection)

    triangle_mask = (x_values > -9) & (y_values > -9) & (x_values + y_values < 1)
    assert send_lasso([[-9, -9], [10, -9], [-9, 10]], "replace") == np.flatnonzero(triangle_mask).tolist()
    left_half = [[-9, -9], [0.5, -9], [0.5, 10], [-9, 10]]
    assert send_lasso(left_half, "append") == np.flatnonzero(triangle_mask | (x_values < 0.5)).tolist()


@pytest.mark.slow
def test_explanation_lasso_selects_from_all_rows_beside_a_single_attribute():
    frame = sl.planted(6000, 4)
    frame.loc[7, "x0"] = 5
    panel = sw.ExplanationPanel(sl.detect(frame))
    assert (panel.state.row, panel.explanation.attributes) == (7, ("x0",))

    def select_rectangle(bottom, top):
        polygon = [[0.6, bottom], [9, bottom], [9, top], [0.6, top]]
        panel.plot._handle_custom_msg({"drawn_positions": [], "polygon": polygon, "mode": "replace"}, [])
        return list(panel.state.selection)

    assert select_rectangle(-1, 2) == np.flatnonzero(frame["x0"] > 0.6).tolist()
    selection = select_rectangle(0.45, 0.55)
    scene = create_explanation_scene(panel.explanation, selectable=True)
    for points in (scene.properties[f"points{index}"]["data"] for index in range(4)):
        is_inside = (points["x"] > 0.6) & (np.abs(points["y"] - 0.5) < 0.05)
        np.testing.assert_array_equal(np.isin(points["position"], selection), is_inside)
