"""The Clusters panel."""

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import open_panel, send_grid_action


@pytest.mark.slow
@pytest.mark.cluster
def test_clusters_panel_runs_a_clustering_and_selects_a_cluster(create_workbench):
    data = sl.planted(400, 5, groups=[("clusters", 3)])
    workbench = create_workbench(data, "fullspace")
    workbench.run().wait()
    clusters_panel = open_panel(workbench, sw.ClustersPanel)
    clusters_panel.find_button.click()
    workbench.wait()
    send_grid_action(clusters_panel.grid, "click_row", 1)
    assert list(workbench.selection.index) == list(sl.cluster(data).positions[1])
    clusters_panel.method_form.class_dropdown.index = 1
    clusters_panel.find_button.click()
    workbench.wait()
    assert clusters_panel.error_text.value == ""
