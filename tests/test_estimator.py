"""The scikit-learn estimator."""

import dask.array
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import subspace_lab as sl


@pytest.mark.slow
@parametrize_with_checks([sl.SubspaceOutlierDetector()])
def test_estimator_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_estimator_works_in_a_pipeline():
    frame = sl.planted(600, 6, outliers=10)
    truth = frame.pop("outlier").to_numpy()
    pipeline = make_pipeline(StandardScaler(), sl.SubspaceOutlierDetector(contamination=0.05))
    pipeline.set_output(transform="pandas").fit(frame[:400])
    assert (pipeline.predict(frame[:400]) == -1).sum() == 20
    assert roc_auc_score(truth[400:], -pipeline.score_samples(frame[400:])) > 0.95
    assert pipeline[-1].result_.columns == tuple(frame.columns)


def test_score_samples_matches_detect_for_fitted_rows():
    values = sl.planted(200, 4).to_numpy(copy=True)[:, :4]
    values[3, 1] = np.nan
    result = sl.detect(values[:150], "hics", model=sl.LOF(k=5), seed=4)
    estimator = sl.SubspaceOutlierDetector("hics", sl.LOF(k=5), random_state=4).fit(values[:150])
    np.testing.assert_array_equal(-estimator.score_samples(values), np.r_[result.scores, result.score(values[150:])])
    np.testing.assert_array_equal(estimator.predict(values[:150]) == -1, result.flags)


def test_fit_rejects_invalid_contamination():
    with pytest.raises(sl.InputError, match="contamination"):
        sl.SubspaceOutlierDetector(contamination=0.9).fit(np.eye(5))


@pytest.mark.parametrize("is_chunked", [False, True])
def test_estimator_treats_masked_cells_as_missing(is_chunked):
    values = np.random.default_rng(0).integers(10, 40, (200, 3))
    values[[3, 9, 170], 0] = 777
    masked_values, nan_values = np.ma.masked_equal(values, 777), np.where(values == 777, np.nan, values)
    if is_chunked:
        masked_values = dask.array.from_array(masked_values, (64, 3))
    estimator = sl.SubspaceOutlierDetector("fullspace").fit(masked_values[:150])
    expected_scores = sl.SubspaceOutlierDetector("fullspace").fit(nan_values[:150]).score_samples(nan_values)
    np.testing.assert_array_equal(estimator.score_samples(masked_values), expected_scores)
    np.testing.assert_array_equal(estimator.result_.score(masked_values[150:]), -expected_scores[150:])


@pytest.mark.parametrize(("contamination", "expected_count"), [(0.2, 0), (0.25, 15)])
def test_predict_gives_equal_rows_equal_labels(contamination, expected_count):
    values = np.repeat([3.0, -3.0], [45, 15])[:, None]
    labels = sl.SubspaceOutlierDetector(contamination=contamination).fit_predict(values)
    assert set(labels[:45]) == {1}
    assert np.count_nonzero(labels[45:] == -1) == expected_count


@pytest.mark.parametrize("method_name", ["fit", "predict"])
def test_estimator_translates_memory_error(method_name, monkeypatch):
    def raise_memory_error(*arguments, **keywords):
        raise MemoryError

    values = np.random.default_rng(0).normal(size=(30, 2))
    detector = sl.SubspaceOutlierDetector("fullspace").fit(values)
    monkeypatch.setattr("subspace_lab.estimator.validate_data", raise_memory_error)
    with pytest.raises(sl.ResourceError, match="Out of memory"):
        getattr(detector, method_name)(values)


@pytest.mark.parametrize("method", ["auto", "fullspace"])
def test_score_samples_returns_fitted_scores_for_reordered_rows(method):
    values = np.random.default_rng(0).normal(size=(120, 3))
    values[::9, 1] = np.nan
    detector = sl.SubspaceOutlierDetector(method).fit(values)
    np.testing.assert_array_equal(detector.score_samples(values[::-2]), -detector.result_.scores[::-2])
