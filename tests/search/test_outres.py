"""OUTRES, compared with a naive traversal."""

import numpy as np
import pytest

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import DATA_KINDS, make_dependent_points


@pytest.mark.parametrize("data_kind", DATA_KINDS)
@pytest.mark.slow
def test_outres_matches_naive_traversal(data_kind):
    points = make_dependent_points(data_kind, row_count=130, column_count=4)
    expected = naive.compute_outres_scores(points, 0.5, 3)
    assert np.count_nonzero(expected) > 5
    result = sl.detect(points, sl.Outres(max_size=3))
    assert result.scores.values == pytest.approx(expected, rel=1e-4)
    assert result.subspaces.quality.sum() == pytest.approx(expected.sum(), rel=1e-4)


def test_outres_scores_new_rows_like_fitted_rows():
    points = make_dependent_points("continuous", row_count=1500, column_count=3)
    result = sl.detect(points, "outres")
    fitted_scores = result.scores.values
    new_scores = result.score(points).values
    assert np.corrcoef(fitted_scores, new_scores)[0, 1] > 0.97
    assert np.array_equal(result.score(points[:7]).values, new_scores[:7])
