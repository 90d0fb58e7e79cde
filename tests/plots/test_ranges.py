"""The visible ranges of a scatter plot."""

import numpy as np

from subspace_lab.plots.ranges import get_range_properties

BACKGROUND, NEIGHBOURS, NO_POINTS = np.array([[0.0, 0], [1000, 1000]]), np.array([[5.0, 5]]), np.empty((0, 2))


def test_get_range_properties_zooms_to_a_row_that_distant_points_would_hide():
    y_range = get_range_properties([BACKGROUND, NEIGHBOURS, np.array([[5.0, 8]])], NO_POINTS, [True, True])["y_range"]
    assert -10 < y_range["start"] < 5 < 8 < y_range["end"] < 25
    assert (y_range["reset_start"], y_range["reset_end"]) == (-50, 1050)


def test_get_range_properties_shows_all_points_around_a_distinct_row():
    y_range = get_range_properties([BACKGROUND, NEIGHBOURS, np.array([[5.0, 500]])], NO_POINTS, [True, True])["y_range"]
    assert (y_range["start"], y_range["end"]) == (-50, 1050)
