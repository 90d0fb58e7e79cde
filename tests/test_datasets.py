"""The generator of planted outliers."""

import pytest
from scipy.spatial import KDTree

import subspace_lab as sl


@pytest.mark.parametrize("group", [("curve", 2), ("clusters", 3), ("ring", 2), ("sum", 3), ("xor", 3)])
def test_planted_outliers_are_typical_per_column_and_isolated_in_their_subspace(group):
    frame = sl.planted(1000, 6, groups=[group])
    (subspace,), outlier_mask = frame.attrs["subspaces"], frame["outlier"] == 1
    assert list(frame.attrs["outliers"]) == frame.index[outlier_mask].tolist()
    assert frame[list(subspace)].rank(pct=True)[outlier_mask].stack().between(0.03, 0.97).all()
    inlier_tree = KDTree(frame.loc[~outlier_mask, list(subspace)])
    assert (
        inlier_tree.query(frame.loc[outlier_mask, list(subspace)])[0].min()
        > 5 * inlier_tree.query(inlier_tree.data, [2])[0].mean()
    )


@pytest.mark.parametrize("options", [{"rows": 3}, {"groups": [30]}, {"groups": [("spiral", 2)]}])
def test_planted_rejects_impossible_options(options):
    with pytest.raises(sl.InputError):
        sl.planted(**options)
