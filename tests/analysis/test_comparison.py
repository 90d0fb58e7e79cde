import numpy as np
import pytest
from bokeh.models import ColumnDataSource
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

import subspace_lab as sl
from subspace_lab.analysis.metrics import compute_attribution_jaccard, compute_ranking_metrics, compute_subspace_f1

DATA = sl.planted(400, 10, groups=[2, 3])


@pytest.mark.slow
def test_compare_measures_every_run_as_scikit_learn_does():
    table = sl.compare(DATA, [sl.HiCS(top=5), "fullspace"], ["lof", sl.DB(k=5)], seeds=2).table
    assert len(table) == 8
    row = table.set_index(["method", "model", "seed"]).loc["HiCS(top=5)", "DB(k=5)", 1]
    scores = sl.detect(DATA, sl.HiCS(top=5), model=sl.DB(k=5), seed=1).scores.values
    assert row.roc_auc == pytest.approx(roc_auc_score(DATA.outlier, scores))
    assert row.average_precision == pytest.approx(average_precision_score(DATA.outlier, scores))
    assert row.precision_at_n == DATA.outlier[np.argsort(-scores)[:10]].mean()
    assert row.seconds > 0


def test_ranking_metrics_average_ties_and_rank_nan_last():
    metrics = compute_ranking_metrics(np.array([1, 0, 1, 0, 0, 1], bool), np.array([9, 5, 5, 5, 5, np.nan]))
    assert metrics["precision_at_n"] == pytest.approx((1 + 2 / 4) / 3)
    assert metrics["roc_auc"] == pytest.approx(0.5)


def test_subspace_metrics_match_worked_examples():
    assert compute_subspace_f1(["ab", "cde"], ["edc", "ab"]) == 1
    assert compute_subspace_f1(["ab", "xy"], ["ab"]) == pytest.approx(2 / 3)
    assert compute_subspace_f1(["abc"], ["ab"]) == pytest.approx(0.8)
    assert compute_subspace_f1([], ["ab"]) == 0
    assert compute_attribution_jaccard(["ab", "", "abc"], [["ab"], ["ab"], ["xy", "bcd"]]) == pytest.approx(0.5)


@pytest.mark.slow
def test_compare_reads_planted_subspaces_after_sorting():
    for data in (DATA, DATA.sort_values("x9")):
        summary = sl.compare(data, ["fullspace", "fours"]).summary
        assert summary.index[0] == ("FourS", "LOF")
        assert summary.subspace_recovery.iloc[0] == summary.attribution.iloc[0] == 1
        assert summary.attribution.iloc[1] == pytest.approx(0.25)


@pytest.mark.slow
def test_compare_takes_truth_and_subspaces_as_keywords():
    values, truth = DATA.drop(columns="outlier").to_numpy(), DATA.outlier.to_numpy()
    assert "subspace_recovery" not in sl.compare(values, "fours", truth=truth).summary
    assert sl.compare(values, "fours", truth=truth, subspaces=[(0, 1), (2, 3, 4)]).table.subspace_recovery[0] == 1
    subspaces_by_row = {
        row: tuple(int(name[1:]) for name in subspace) for row, subspace in DATA.attrs["outliers"].items()
    }
    assert sl.compare(values, "fours", truth=truth, subspaces=subspaces_by_row).table.attribution[0] == 1


@pytest.mark.slow
def test_compare_records_a_refusal_and_plots_the_rest():
    datasets = {"narrow": DATA, "wide": sl.planted(100, 500, groups=[2])}
    comparison = sl.compare(datasets, {"walk": sl.Outres(max_size=2), "plain": "fullspace"})
    assert comparison.table.refused.ne("").tolist() == [False, True, False, False]
    assert "Outres takes at most" in repr(comparison)
    assert comparison.summary.roc_auc.isna().tolist() == [False, True]
    plotted_data = comparison.plot("roc_auc").select_one({"type": ColumnDataSource, "name": "means"}).data
    assert plotted_data["name"] == ["plain", "walk"]
    assert plotted_data["value"][0] == comparison.table.roc_auc[2:].mean()
    assert len(comparison.plot().children) == 6


@pytest.mark.slow
def test_compare_names_and_runs_a_foreign_detector():
    table = sl.compare(DATA, "fullspace", IsolationForest(n_estimators=10)).table
    assert table.model[0] == "IsolationForest(n_estimators=10)"
    assert 0 < table.roc_auc[0] < 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.drop(columns="outlier"), {}, "true outliers"),
        (DATA.assign(outlier=0), {}, "some rows as outliers"),
        (DATA, {"methods": ["hics", "hicks"]}, "method must be"),
        (DATA, {"methods": []}, "at least one"),
        (DATA, {"seeds": 0}, "seeds must be"),
        (DATA, {"share": 7}, "share must be"),
        (DATA, {"subspaces": [("x0", "z")]}, "has no 'z'"),
        (DATA, {"out": "scores.zarr"}, "no out="),
    ],
)
def test_compare_refuses_bad_arguments(data, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.compare(data, **{"methods": "fullspace"} | options)
