"""Properties that Enclus, RIS, OUTRES, Apriori and 4S share."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from tests.support.search_data import get_quality_by_subspace, make_dependent_points

METHODS = [sl.Enclus(), sl.RIS(), sl.Outres(), sl.Apriori("corr"), sl.Apriori("total_correlation")]


PUBLISHED_AUCS = {  # on the five smallest data sets
    "enclus": [62.11, 94.19, 71.15, 79.73, 82.37],
    "ris": [63.61, 90.77, 71.63, 80.65, 80.93],
    "randomsubspaces": [63.52, 87.07, 71.70, 78.48, 79.02],
}


@pytest.mark.cluster
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_baseline_is_invariant_to_units_chunks_and_workers(method, two_processes):
    points = make_dependent_points("missing", row_count=300)
    expected = sl.detect(points, method)
    assert np.isfinite(expected.scores).all()
    rescaled_result = sl.detect(da.from_array(points * [1, 1e3, 1e-3, 7, 1] + 5, (70, 2)), method, client=two_processes)
    assert list(get_quality_by_subspace(rescaled_result)) == list(get_quality_by_subspace(expected))
    assert rescaled_result.scores.values == pytest.approx(expected.scores.values, rel=1e-3)


@pytest.mark.parametrize(
    ("method", "model"), [*((method, None) for method in METHODS), ("fours", None), ("hics", "loci")]
)
@pytest.mark.parametrize("shape", [(2, 3), (12, 1), (12, 3)])
def test_baseline_scores_tiny_tables(method, model, shape):
    assert np.isfinite(sl.detect(np.random.default_rng(0).random(shape), method, model=model).scores).all()


@pytest.mark.parametrize("method", [*METHODS, sl.FourS()], ids=repr)
def test_baseline_skips_column_pairs_without_common_rows(method):
    points = make_dependent_points("continuous")
    points[:75, 3] = points[75:, 4] = np.nan
    result = sl.detect(points, method)
    assert np.isfinite(result.scores).all()
    assert not any({3, 4} <= set(subspace) for subspace in result.subspaces.attributes)


@pytest.mark.parametrize(
    ("shape", "method", "model", "message"),
    [
        ((1000, 3000), "enclus", None, "2,000 attributes.*FourS"),
        ((1000, 1500), "ris", None, "1,000 attributes.*FourS"),
        ((1000, 500), "outres", None, "100,000 subspaces.*Auto"),
        ((10**8, 20), "outres", None, "rows times subspaces"),
        ((1000, 60), sl.Outres(max_size=30), None, "max_size=30"),
        ((10**6, 3), "fullspace", "loci", "100,000 rows.*LOF"),
        ((10, 60_000), "fours", None, "50,000 attributes"),
    ],
)
def test_baseline_rejects_oversized_job_before_reading_values(shape, method, model, message):
    unreadable_array = da.zeros(shape).map_blocks(lambda block: pytest.fail("read"), meta=np.empty((0, 0)))
    with pytest.raises(sl.InputError, match=message):
        sl.detect(unreadable_array, method, model=model)


@pytest.mark.benchmark_data
@pytest.mark.parametrize("method", PUBLISHED_AUCS)
def test_baseline_mean_auc_is_within_2_points_of_published(method, shared_data):
    auc_scores = []
    for dataset_name in ("arrhythmia", "breast_diagnostic", "diabetes", "glass", "ionosphere"):
        data = pd.read_csv(shared_data / "real" / f"{dataset_name}.csv")
        auc_scores.append(
            100 * roc_auc_score(data.outlier, sl.detect(data, method, model=sl.LOF(len(data) // 2)).scores)
        )
    assert np.mean(auc_scores) >= np.mean(PUBLISHED_AUCS[method]) - 2
