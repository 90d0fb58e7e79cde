"""LOCI, compared with its definition."""

import numpy as np
import pytest

import subspace_lab as sl
from tests.reference import searches as naive
from tests.support.search_data import make_dependent_points


@pytest.mark.parametrize("data_kind", ["continuous", "tied"])
@pytest.mark.parametrize(("k", "alpha", "column_count"), [(25, 0.5, 1), (30, 0.5, 2), (40, 0.3, 3), (200, 0.5, 3)])
def test_loci_matches_definition_for_fitted_and_new_rows(data_kind, k, alpha, column_count):
    points = make_dependent_points(data_kind, row_count=90)[:, :column_count]
    points[0] = points[-1] * 20
    reference, new_points = points[:80], points[80:]
    fitted = sl.LOCI(k=k, alpha=alpha).fit(reference)
    assert fitted.scores == pytest.approx([naive.compute_loci_score(reference, row, k, 20, alpha) for row in range(80)])
    assert fitted.score(new_points) == pytest.approx(
        [naive.compute_loci_score(np.vstack([row, reference]), 0, k, 20, alpha) for row in new_points]
    )


def test_loci_matches_definition_when_an_outlier_neighbourhood_spans_all_rows():
    points = make_dependent_points("continuous", row_count=400, column_count=3)
    points[:3] = 12 * np.eye(3) * [1, 2, -1]
    scores = sl.LOCI(k=12, min_points=5).fit(points).scores
    assert scores[:20] == pytest.approx(
        [naive.compute_loci_score(points, row_index, 12, 5, 0.5) for row_index in range(20)]
    )


def test_loci_scores_in_batches_match_a_single_fit():
    points = make_dependent_points("continuous", row_count=1500)
    result = sl.detect(points, "fullspace", model="loci", scale=None)
    assert result.scores.values == pytest.approx(sl.LOCI().fit(points).scores, abs=1e-12)


def test_loci_handles_many_duplicate_rows():
    points = np.repeat([[0.0, 0], [1, 1], [0, 1], [0.1, 0]], [30_000, 30_000, 30_000, 1], axis=0)
    scores = sl.LOCI().fit(points).scores
    assert scores.argmax() == 90_000
    assert not scores[:-1].any()


def test_loci_rejects_invalid_neighbourhood_sizes():
    with pytest.raises(sl.InputError, match="at least its min_points"):
        sl.LOCI(k=10)
    with pytest.raises(sl.InputError, match="Lower k"):
        sl.detect(make_dependent_points("continuous", row_count=20_000), "fullspace", model=sl.LOCI(k=4000))
