"""The Compare panel."""

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_cells, open_panel


@pytest.mark.slow
@pytest.mark.cluster
def test_comparison_panel_lists_the_default_methods(create_workbench):
    workbench = create_workbench(sl.planted(400, 5, groups=[("clusters", 3)]), "fullspace")
    workbench.run().wait()
    comparison_panel = open_panel(workbench, sw.ComparisonPanel)
    comparison_panel.compare_button.click()
    workbench.wait()
    assert get_cells(comparison_panel.grid) == ["Auto", "FullSpace", "HiCS"]
