"""The estimates of Corr, and the selection of edges."""

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab.search.fours import edges
from subspace_lab.search.fours.cosines import estimate_corr, expand_in_cosines
from subspace_lab.search.measures.corr import rank_and_centre_columns
from tests.support.search_data import make_mixed_points


@pytest.mark.parametrize("term_count", [1, 4, 12])
@pytest.mark.parametrize("row_count", [30, 3000])
def test_estimate_corr_stays_within_its_error_bound(term_count, row_count):
    points = make_mixed_points(row_count)
    exact_weights = sl.corr(points, normalised=True, ranks=True).to_numpy()
    columns = rank_and_centre_columns(points, True)
    expansion = expand_in_cosines(columns, term_count)
    actual = estimate_corr(columns, expansion, columns, expansion)
    assert (np.abs(actual.weights - exact_weights) <= np.add.outer(expansion.angles, expansion.angles)).all()
    assert (exact_weights <= actual.upper_bounds + 1e-12).all()
    if row_count > 1000:
        assert 2 * expansion.angles[0] < {1: 0.57, 4: 0.12, 12: 0.03}[term_count]


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_fours_keeps_most_top_pairs_and_all_with_exact(missing_fraction, monkeypatch):
    monkeypatch.setattr(edges, "_EXACT_ROW_BUDGET", 0)
    points = np.hstack([make_mixed_points(500, seed) for seed in range(8)])
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)
    points[np.random.default_rng(0).random(points.shape) < missing_fraction] = np.nan
    weights = np.triu(sl.corr(points, normalised=True, ranks=True), 1)
    top_weights = np.sort(weights, axis=None)[::-1][:90]
    details = sl.detect(points, sl.FourS(edges=90, level=1)).details
    assert details["weights"] == pytest.approx(weights[*details["edges"].T])
    assert (details["weights"] >= top_weights[-1] - 1e-12).mean() >= 0.95
    weights[*details["edges"].T] = 0
    assert weights.max() <= max(details["bound"][0], details["weights"][-1])
    assert sl.detect(points, sl.FourS(edges=90, level=1, terms=1, exact=True)).details["weights"] == pytest.approx(
        top_weights
    )
