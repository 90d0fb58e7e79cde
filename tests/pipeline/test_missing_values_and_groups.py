"""Rows with missing values, rows compared within groups, and rows outside the sample."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import subspace_lab as sl


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "hics"])
@pytest.mark.parametrize("dependent", [False, True])
def test_detect_scores_are_independent_of_missingness(method, dependent):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 10)) + dependent * 2 * rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 10))
    incomplete_mask = rng.random(2000) < 0.4
    values[incomplete_mask[:, None] & (rng.random(values.shape) < 0.25)] = np.nan
    values[0] = np.nan
    values[1, 1:] = np.nan
    scores = sl.detect(values, method).scores.to_numpy()
    assert np.isnan(scores).tolist() == np.isnan(values).all(axis=1).tolist()
    assert roc_auc_score(incomplete_mask[1:], scores[1:]) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("method", ["auto", "hics"])
def test_detect_compares_rows_within_their_group(method):
    rng = np.random.default_rng(1)
    high_variance_mask = np.arange(1000) >= 300
    frame = pd.DataFrame(
        rng.normal(size=(1000, 4)) * np.where(high_variance_mask, 20, 1)[:, None], columns=list("abcd")
    )
    frame.loc[0, "a"] = 12
    result = sl.detect(frame.assign(site=np.where(high_variance_mask, "rough", "calm")), method, by="site")
    assert result.top(1).index.tolist() == [0]
    assert roc_auc_score(high_variance_mask, result.scores) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "model"), [("auto", None), ("hics", "db")])
def test_score_gives_new_rows_the_distribution_of_fitted_rows(method, model):
    frame = sl.planted(3000, 8, outliers=15)
    result, new_rows = sl.detect(frame[:1500], method, model=model), frame[1500:]
    scores = result.score(new_rows[new_rows.columns[::-1]])
    assert roc_auc_score(new_rows["outlier"], scores) > 0.9
    assert roc_auc_score(frame.index >= 1500, np.r_[result.scores, scores]) == pytest.approx(0.5, abs=0.04)
    np.testing.assert_array_equal(result.score(new_rows[7:8]), scores[7:8])
