"""The Slice panel."""

from scipy.stats import ks_2samp

import subspace_widgets as sw
from tests.workbench.helpers import get_text


def test_slice_panel_deviation_matches_the_kolmogorov_smirnov_statistic(player_result):
    panel = sw.SlicePanel(player_result)
    panel.sliders[0].value = 0
    reference_name, condition_name = player_result.subspaces["attributes"][0]
    rows = player_result.top(300)
    expected_deviation = ks_2samp(rows[reference_name], rows.nsmallest(30, condition_name)[reference_name]).statistic
    assert f"Deviation {expected_deviation:.2f} with 30 rows" in get_text(panel)
