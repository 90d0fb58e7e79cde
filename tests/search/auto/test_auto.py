"""The default method on data whose outliers are known."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import subspace_lab as sl


def make_planted_data(*arguments, **options):
    frame = sl.planted(*arguments, **options)
    return frame, frame.pop("outlier").to_numpy() > 0


def get_reported_subspaces(result):
    return set(result.subspaces["attributes"])


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_auto_finds_the_hidden_outliers_of_the_kit_benchmark(shared_data):
    aucs, precisions = [], []
    for path in sorted((shared_data / "kit").glob("*.csv")):
        frame, ground_truth = pd.read_csv(path), json.loads(path.with_suffix(".truth.json").read_text())
        truth, result = frame["outlier"] > 0, sl.detect(frame)
        aucs.append(roc_auc_score(truth, result.scores))
        precisions.append(average_precision_score(truth, result.scores))
        assert get_reported_subspaces(result) == {result.names(subspace) for subspace in ground_truth["subspaces"]}
        assert truth[result.flags.to_numpy()].mean() >= 0.8
        assert result.flags[truth.to_numpy()].mean() >= 0.8
        jaccard = []
        for row, subspaces in ground_truth["outliers"].items():
            explained_columns = set(result.explain(int(row)).attributes)
            jaccard.append(
                max(
                    len(explained_columns & {*subspace}) / len(explained_columns | {*subspace})
                    for subspace in map(result.names, subspaces)
                )
            )
        assert np.mean(jaccard) >= 0.95
    assert len(aucs) == 7
    assert np.mean(aucs) >= 0.995
    assert min(aucs) >= 0.98
    assert np.mean(precisions) >= 0.95


@pytest.mark.parametrize(
    ("directory", "min_auc"),
    [
        ("real", 0.80),
        pytest.param(
            "adbench",
            0.82,
            marks=pytest.mark.xfail(strict=True, reason="Auto reaches 0.79; see docs/validation/auto.md"),
        ),
    ],
)
@pytest.mark.slow
@pytest.mark.benchmark_data
def test_auto_reaches_the_target_auc_on_real_benchmarks(shared_data, directory, min_auc):
    aucs = []
    for path in sorted((shared_data / directory).glob("*.csv*")):
        frame = pd.read_csv(path)
        frame = frame.sample(min(len(frame), 10_000), random_state=0).sort_index()
        truth = frame.pop("outlier")
        aucs.append(roc_auc_score(truth, sl.detect(frame.to_numpy(float)).scores))
    assert np.mean(aucs) >= min_auc


@pytest.mark.parametrize(
    "group", [("curve", 2), ("curve", 3), ("ring", 2), ("ring", 3), ("clusters", 3), ("sum", 4), ("xor", 3), ("xor", 4)]
)
@pytest.mark.slow
def test_auto_finds_shapes_among_nine_tenths_of_noise(group):
    frame, truth = make_planted_data(1000, 10 * group[1], groups=[group], outliers=8, seed=11)
    result = sl.detect(frame)
    assert get_reported_subspaces(result) == set(frame.attrs["subspaces"])
    assert average_precision_score(truth, result.scores) > 0.9


@pytest.mark.slow
def test_auto_finds_an_xor_of_five_columns():
    frame, truth = make_planted_data(2000, 60, groups=[("xor", 5)], seed=2)
    result = sl.detect(frame)
    assert get_reported_subspaces(result) == set(frame.attrs["subspaces"])
    assert roc_auc_score(truth, result.scores) > 0.99


def test_auto_finds_a_modular_sum():
    values = np.random.default_rng(3).random((1000, 20))
    values[:, 2] = (values[:, 0] + values[:, 1] + np.random.default_rng(4).normal(0, 0.01, 1000)) % 1
    values[:5, :3] = [[0.2, 0.3, 0.95], [0.4, 0.4, 0.3], [0.7, 0.6, 0.8], [0.3, 0.8, 0.6], [0.8, 0.8, 0.15]]
    result = sl.detect(values)
    assert get_reported_subspaces(result) == {(0, 1, 2)}
    assert set(result.top(5).index) == set(range(5))


def test_auto_separates_overlapping_subspaces():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((1500, 12)), columns=list("abcdefghijkl"))
    frame["b"] = frame["a"] + frame["c"] + rng.normal(0, 0.02, 1500)
    frame["e"] = frame["c"] + frame["d"] + rng.normal(0, 0.02, 1500)
    frame.loc[0, "b"] += 0.4 * np.sign(1 - frame.loc[0, "b"])
    frame.loc[1, "e"] += 0.4 * np.sign(1 - frame.loc[1, "e"])
    result = sl.detect(frame)
    assert get_reported_subspaces(result) == {("a", "b", "c"), ("c", "d", "e")}
    assert set(result.top(2).index) == {0, 1}
    assert [result.explain(row).attributes for row in (0, 1)] == [("a", "b", "c"), ("c", "d", "e")]


@pytest.mark.parametrize("kind", ["lognormal", "counts", "binary", "mostly zero"])
@pytest.mark.slow
def test_auto_finds_outliers_among_skewed_and_discrete_noise(kind):
    frame, truth = make_planted_data(1000, 50, groups=[("curve", 2), ("sum", 3)], seed=5)
    rng, shape = np.random.default_rng(5), (1000, 45)
    frame.iloc[:, 5:] = {
        "lognormal": rng.lognormal(size=shape),
        "counts": rng.poisson(2, shape) * 1.0,
        "binary": (rng.random(shape) < rng.uniform(0.02, 0.5, 45)) * 1.0,
        "mostly zero": rng.exponential(size=shape) * (rng.random(shape) < 0.15),
    }[kind]
    result = sl.detect(frame)
    assert get_reported_subspaces(result) == set(frame.attrs["subspaces"])
    assert average_precision_score(truth, result.scores) > 0.9


def test_auto_finds_outliers_in_skewed_columns():
    values = np.random.default_rng(6).normal(size=(1500, 20))
    values[:, 1] = 0.97 * values[:, 0] + 0.24 * values[:, 1]
    values[:4, :2] = [[1.2, -1.1], [-1.3, 1], [1, -1.4], [-1, 1.3]]
    assert set(sl.detect(np.exp(values)).top(4).index) == set(range(4))


@pytest.mark.parametrize("shape", ["parabola", "cross"])
def test_auto_finds_curves_through_normal_columns(shape):
    rng = np.random.default_rng(12)
    values = rng.normal(size=(1500, 20))
    dependent_values = values[:, 0] ** 2 if shape == "parabola" else values[:, 0] * rng.choice([-1, 1], 1500)
    values[:, 1] = dependent_values + 0.1 * values[:, 1]
    values[:4, :2] = [[0.1, 1.5], [-0.2, 1.3], [0, 1.8], [0.25, 1.6]]
    assert set(sl.detect(values).top(4).index) == set(range(4))


def test_auto_finds_a_noisy_sum_of_more_than_max_size_columns():
    values = np.random.default_rng(13).normal(size=(1500, 40))
    values[:, 8] = values[:, :8].sum(axis=1) + 0.1 * values[:, 8]
    values[:4, 8] -= 2 * np.sign(values[:4, 8])
    result = sl.detect(values)
    assert set(result.top(4).index) == set(range(4))
    assert get_reported_subspaces(result) == {tuple(range(9))}
    assert not result.notes


@pytest.mark.slow
def test_auto_depends_on_row_and_column_order_no_more_than_on_the_seed():
    frame, _ = make_planted_data(800, 20, seed=7)
    top_rows = set(sl.detect(frame).top(25).index)
    min_seed_overlap = min(len(top_rows & set(sl.detect(frame, seed=seed).top(25).index)) for seed in range(1, 8))
    shuffled = frame.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    assert len(top_rows & set(sl.detect(shuffled).top(25).index)) >= min_seed_overlap >= 20


@pytest.mark.parametrize("column", ["x0", "x3", "x15"])
@pytest.mark.parametrize("value", [10, -1e3, 1e6, 1e300])
@pytest.mark.slow
def test_auto_ranks_an_extreme_value_first_without_masking(column, value):
    frame, truth = make_planted_data(1000, 20, seed=8)
    row = int(np.flatnonzero(~truth)[0])
    frame.loc[row, column] = value
    result = sl.detect(frame)
    assert result.top(1)["attributes"].to_dict() == {row: (column,)}
    assert (result.explain(row).attributes, result.explain(row).kind) == ((column,), "extreme")
    assert average_precision_score(np.delete(truth, row), np.delete(result.scores, row)) > 0.95


@pytest.mark.parametrize("location", ["in one column", "off a line", "in every column"])
def test_auto_finds_a_cluster_of_thirty_outliers(location):
    rng = np.random.default_rng(9)
    values = rng.normal(size=(1000, 12))
    values[:, 1] = 0.96 * values[:, 0] + 0.28 * values[:, 1]
    centre = {"in one column": [0, 0, 7], "off a line": [1.3, -1.3], "in every column": [2.5] * 12}[location]
    values[:30, : len(centre)] = rng.normal(centre, 0.05, (30, len(centre)))
    assert average_precision_score(np.arange(1000) < 30, sl.detect(values).scores) > 0.9


@pytest.mark.parametrize("distribution", ["normal", "random"])
@pytest.mark.parametrize("shape", [(300, 20), (1000, 2), (1000, 100), (400, 300), (6000, 10)])
@pytest.mark.slow
def test_auto_reports_no_subspace_and_few_flags_in_noise(distribution, shape):
    result = sl.detect(getattr(np.random.default_rng(10), distribution)(size=shape))
    assert result.subspaces.empty
    assert result.flags.mean() <= 0.01
    assert not result.notes


def make_discrete_noise(kind, fraction, row_count=2000):
    rng = np.random.default_rng(14)
    normal, indicators = rng.normal(size=(row_count, 6)), rng.random((row_count, 6)) < fraction
    factors = normal[:, :2] @ rng.normal(size=(2, 8)) + rng.normal(0, 0.5, (row_count, 8))
    return {
        "yes or no": indicators * 1.0,
        "counts": rng.poisson(fraction, (row_count, 6)) * 1.0,
        "mostly zero": rng.exponential(size=(row_count, 6)) * indicators,
        "one-hot": np.column_stack(
            [normal, np.eye(5)[rng.choice(5, row_count, p=[1 - 4 * fraction, *[fraction] * 4])]]
        ),
        "beside noise": np.column_stack([normal, indicators[:, 0]]),
        "beside factors": np.column_stack([factors, indicators[:, 0]]),
    }[kind]


@pytest.mark.parametrize("fraction", [0.02, 0.05, 0.12])
@pytest.mark.parametrize("kind", ["yes or no", "counts", "mostly zero", "one-hot", "beside noise", "beside factors"])
@pytest.mark.slow
def test_auto_does_not_flag_rare_levels(kind, fraction):
    values = make_discrete_noise(kind, fraction)
    assert sl.detect(values).flags.mean() <= 0.015
    measured = np.r_[6, np.random.default_rng(15).normal(size=len(values) - 1)]
    result = sl.detect(np.column_stack([values, measured]))
    assert result.flags[0]
    assert 0 in result.top(5).index


@pytest.mark.parametrize("kind", ["yes or no", "counts", "mostly zero"])
def test_auto_flags_a_stuck_value_in_a_discrete_column(kind):
    values = make_discrete_noise(kind, 0.1)
    values[:40, 0] = 25
    result = sl.detect(values)
    assert result.flags[:40].all()
    assert set(result.top(42).index) > set(range(40))


def test_auto_flags_the_given_share():
    assert sl.detect(sl.planted(), share=0.05).flags.sum() == 50


def test_auto_reports_keeps_and_checks_derived_columns():
    frame, truth = make_planted_data(1000, 14, groups=[("curve", 2), ("ring", 2)], seed=1)
    copies = {f"copy{index}": frame["x0"] * (index + 2.54) + index for index in range(6)}
    frame = frame.assign(**copies, total=frame.loc[:, "x5":"x12"].sum(axis=1), area=frame["x4"] * frame["x13"])
    one, other = np.flatnonzero(~truth)[:2]
    frame.loc[one, "copy0"] += 0.5 * np.sign(1.3 - frame.loc[one, "copy0"])
    frame.loc[other, "total"] += 0.8 * np.sign(4 - frame.loc[other, "total"])
    result = sl.detect(frame)
    (note,) = result.notes
    assert "copy5 is a copy of x0" in note
    assert "total is a sum, difference or weighted sum of x5, x6, x7, x8, x9, x10, x11, x12" in note
    assert "area is a product or ratio of x4, x13" in note
    assert result.columns == tuple(frame)
    assert set(frame.attrs["subspaces"]) < get_reported_subspaces(result)
    assert len(result.subspaces) == 4
    assert set(result.top(12).index) == {one, other, *np.flatnonzero(truth)}
    assert "copy0" in result.explain(one).attributes


def make_constrained_table(kind, seed):
    """A table whose first row alone breaks the rule of the last column, and the value that the rule gives there."""
    rng = np.random.default_rng(seed)
    if kind == "sum":
        parts = np.vstack([np.full(6, 2), rng.gamma(2, size=(1499, 6))])
        values = np.column_stack([parts, parts.sum(axis=1)])
    elif kind == "product":
        count, price = np.r_[5, rng.integers(1, 20, 1499)], np.r_[20, rng.lognormal(3, 1, 1499).round(2)]
        values = np.column_stack([count, price, count * price])
    elif kind == "rounded ratio":
        height, weight = rng.normal(1.72, 0.09, 1500).round(2), rng.normal(72, 10, 1500).round()
        values = np.column_stack([height, weight, (weight / height**2).round(1)])
    else:
        values = (100 * np.vstack([np.full(12, 1 / 12), rng.dirichlet([2] * 12, 1499)])).round(2)
    expected_value = values[0, -1]
    values[0, -1] *= {"product": 2, "shares": 1.8}.get(kind, 1.12)
    return values, expected_value


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["sum", "product", "rounded ratio", "shares"])
@pytest.mark.slow
def test_auto_flags_a_violated_constraint_and_predicts_the_value(kind, seed):
    values, expected_value = make_constrained_table(kind, seed)
    result = sl.detect(values)
    explanation = result.explain(0)
    assert result.flags[0]
    assert 0 in result.top(3).index
    assert explanation.attributes == tuple(range(values.shape[1]))
    assert explanation.demanded == pytest.approx(expected_value, rel=0.01)
    assert "breaks a rule" in str(explanation)
    new_scores = result.score(np.vstack([values[0], [*values[0, :-1], expected_value]]))
    assert new_scores[0] > result.threshold > new_scores[1]


def test_auto_fits_constraints_within_each_group():
    values, expected_value = make_constrained_table("product", 0)
    frame = pd.DataFrame(values, columns=["count", "price", "total"]).assign(shop=np.arange(1500) % 3)
    frame.loc[frame["shop"] == 1, ["price", "total"]] *= 50
    result = sl.detect(frame, by="shop")
    assert result.flags[0]
    assert result.explain(0).demanded == pytest.approx(expected_value, rel=0.01)


def test_auto_ignores_rounding_errors_among_zeros():
    hour, rng = np.arange(1500) % 24, np.random.default_rng(0)
    sun = np.maximum(np.sin((hour - 6) / 12 * np.pi), 0) * 800 * rng.random(1500)
    values = np.column_stack([hour, sun, rng.random(1500)])
    values[0, :2] = 2, 300
    assert 0 < sun[18] < 1e-12
    np.testing.assert_allclose(sl.detect(values).scores, sl.detect(values.round(9)).scores, atol=0.5)
    assert 0 in sl.detect(values).top(2).index


def test_auto_attributes_an_exception_in_a_constant_column_to_that_column():
    values = np.random.default_rng(0).random((800, 6))
    values[:, 2] = np.arange(800) == 10
    result = sl.detect(values)
    assert result.top(1)["attributes"].to_dict() == {10: (2,)}
    assert (result.explain(10).attributes, result.explain(10).kind) == ((2,), "extreme")


def test_explain_calls_many_rare_indicators_a_combination():
    values = (np.random.default_rng(0).random((1500, 12)) < 0.05) * 1.0
    values[0] = 1
    result = sl.detect(values)
    assert result.top(1).index[0] == 0
    assert result.explain(0).kind == "combination"


@pytest.mark.parametrize("group_size", [30, 60, 200])
@pytest.mark.slow
def test_auto_flags_few_rows_of_noise_in_small_groups(group_size):
    frame = pd.DataFrame(np.random.default_rng(16).normal(size=(1200, 6))).assign(site=np.arange(1200) // group_size)
    assert sl.detect(frame, by="site").flags.mean() <= 0.01


@pytest.mark.slow
@pytest.mark.benchmark_data
def test_auto_top_rows_hardly_depend_on_the_seed(shared_data):
    path = shared_data / "wild" / "players_bundesliga_20-21.csv"
    top_row_sets = [set(sl.detect(path, seed=seed).top(20).index) for seed in range(5)]
    assert min(len(one & other) for one, other in combinations(top_row_sets, 2)) >= 16


@pytest.mark.parametrize("model", ["lof", "db"])
def test_auto_scores_its_subspaces_with_another_model(model):
    frame, truth = make_planted_data(600, 10)
    assert roc_auc_score(truth, sl.detect(frame, model=model).scores) > 0.98


@pytest.mark.parametrize("shape", [(2, 2), (3, 1), (5, 40), (30, 1)])
def test_auto_gives_tiny_tables_finite_scores_and_no_flags(shape):
    result = sl.detect(np.random.default_rng(0).random(shape))
    assert np.isfinite(result.scores).all()
    assert not result.flags.any()
