"""The text formatting that all figures share."""

import pandas as pd

from subspace_lab.plots.style import format_row_labels


def test_format_row_labels_omits_an_empty_part_and_its_separator():
    labels = pd.MultiIndex.from_tuples([("JFK", "early"), ("", "late")])
    assert format_row_labels(labels) == ["JFK · early", "late"]
