"""External detectors give batch-independent scores or are refused, and infinite scores rank first."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.abod import ABOD
from pyod.models.cof import COF
from pyod.models.copod import COPOD
from pyod.models.ecod import ECOD
from pyod.models.kpca import KPCA
from pyod.models.lof import LOF
from pyod.models.rod import ROD
from sklearn.base import BaseEstimator
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import subspace_lab as sl
from subspace_lab.models.external import External, SampledReferenceExternal

pytestmark = pytest.mark.slow  # importing PyOD takes seconds

POINTS = np.random.default_rng(0).normal(size=(300, 3))


class NormDetector(BaseEstimator):
    """Scores a row by its norm, or by infinity if its first value is within 0.01 of `singular_value`."""

    def __init__(self, singular_value=np.nan):
        self.singular_value = singular_value

    def fit(self, points, labels=None):
        self.is_fitted_ = True
        return self

    def score_samples(self, points):
        return -np.where(abs(points[:, 0] - self.singular_value) < 0.01, np.inf, np.linalg.norm(points, axis=1))


class RandomDetector(NormDetector):
    def score_samples(self, points):
        return super().score_samples(points) + np.random.default_rng().normal(0, 0.01, len(points))


class ExhaustingDetector(NormDetector):
    def fit(self, points, labels=None):
        raise MemoryError


def subtract_batch_mean(points):
    return points - points.mean(axis=0)


@pytest.mark.parametrize("detector_class", [ECOD, COPOD])
def test_external_scores_each_new_row_as_if_alone(detector_class):
    new_points = np.vstack([np.tile([9.0, -9, 9], (30, 1)), POINTS[:10] + 0.1])
    pyod_detector = detector_class().fit(POINTS)
    expected_scores = [pyod_detector.decision_function(point[None])[0] for point in new_points]
    assert not np.allclose(pyod_detector.decision_function(new_points), expected_scores)
    assert_allclose(External(detector_class()).fit(POINTS).score(new_points), expected_scores)
    result = sl.detect(POINTS, "fullspace", model=detector_class())
    assert_array_equal(result.score(da.from_array(new_points, (7, -1))), result.score(new_points))
    assert (result.score(new_points)[:30] > result.threshold).all()


@pytest.mark.parametrize(
    "detector",
    [ROD(), COF(), RandomDetector(), make_pipeline(FunctionTransformer(subtract_batch_mean), NormDetector())],
    ids=lambda detector: type(detector).__name__,
)
def test_external_rejects_new_rows_if_single_row_scores_are_unusable(detector):
    result = sl.detect(POINTS, "fullspace", model=detector)
    with pytest.raises(sl.InputError, match="compares new rows with each other"):
        result.score(POINTS[:50] + 0.1)


@pytest.mark.parametrize("detector_class", [ECOD, COPOD, ROD])
def test_external_rejects_sampled_reference_and_accepts_remedy(detector_class):
    options = {"method": "fullspace", "model": detector_class(), "scale": None}
    with pytest.raises(sl.InputError, match="reference_rows set to their number"):
        sl.detect(POINTS, reference_rows=100, **options)
    expected_scores = detector_class().fit(POINTS).decision_scores_
    for chunk_row_count in (300, 70):
        result = sl.detect(da.from_array(POINTS, (chunk_row_count, -1)), reference_rows=300, **options)
        assert_allclose(result.scores, expected_scores, rtol=1e-4, atol=1e-4)


def test_external_accepts_detector_whose_batches_differ_only_by_rounding():
    points = 0.2 * POINTS  # KPCA reconstructs these exactly, so their scores are rounding errors
    new_points = np.array([[0.1, 0.1, 0.1], [9, -9, 9]])
    scores = SampledReferenceExternal(KPCA()).fit(points).score(new_points)
    assert_allclose(scores, KPCA().fit(points).decision_function(new_points), atol=1e-12)


def test_external_accepts_complete_reference_with_groups():
    table = pd.DataFrame(POINTS, columns=list("abc")).assign(site=["north", "south"] * 150)
    assert np.isfinite(sl.detect(table, "fullspace", model=ECOD(), by="site", reference_rows=300).scores).all()


def test_external_ranks_infinite_score_above_any_finite_score():
    fitted_model = External(NormDetector(singular_value=50)).fit(POINTS)
    scores = fitted_model.score(np.array([[value, 0, 0] for value in (1, 100, 1e8, 1e100, 50)]))
    assert np.isfinite(scores).all() and (np.diff(scores) > 0).all()
    assert_array_equal(scores[:2], [1, 100])


@pytest.mark.parametrize("method", ["fullspace", sl.RandomSubspaces(rounds=6), "hics", "auto"], ids=str)
def test_detect_ranks_and_flags_row_with_infinite_score_first(method):
    points = np.random.default_rng(0).normal(size=(300, 4))
    points[np.abs(points) < 0.1] = 0.1
    points[7] = 0  # the most central row has the lowest finite score
    result = sl.detect(points, method, model=NormDetector(singular_value=0), scale=None)
    assert int(result.scores.argmax("row")) == 7 and result.flags[7]


def test_score_flags_new_row_with_zero_density():
    result = sl.detect(POINTS, "fullspace", model=KernelDensity(kernel="epanechnikov", bandwidth=0.2))
    assert result.score(np.array([[50.0, -50, 50]])).item() > max(result.threshold, result.scores.max())


def test_external_does_not_report_memory_error_as_input_error():
    with pytest.raises(MemoryError):
        External(ExhaustingDetector()).fit(POINTS)


@pytest.mark.parametrize("duplicate_count", [25, 400])
@pytest.mark.parametrize(
    "detector",
    [LocalOutlierFactor(), make_pipeline(FunctionTransformer(), LocalOutlierFactor(8)), LOF(), COF(), ABOD()],
    ids=lambda detector: type(detector).__name__,
)
def test_external_ranks_outlier_first_beside_duplicates(detector, duplicate_count):
    points = np.vstack([np.zeros((duplicate_count, 2)), POINTS[:200, :2], [9, 9]])
    scores = External(detector).fit(points).scores
    assert scores.argmax() == len(points) - 1
    assert scores.max() < 100
    assert np.ptp(scores[:duplicate_count]) == 0


def test_external_scores_new_row_beside_duplicates_as_ordinary():
    fitted_model = External(LocalOutlierFactor()).fit(np.vstack([np.zeros((50, 3)), POINTS]))
    near_score, far_score = fitted_model.score(np.array([[0.01, 0, 0], [9, 9, 9]]))
    assert near_score < 1.5
    assert far_score > 5


@pytest.mark.parametrize("level_count", [1, 2, 3, 6])
def test_external_ranks_outlier_first_among_discrete_levels(level_count):
    points = np.append(np.arange(300) % level_count, 30.0)[:, None]
    scores = External(LocalOutlierFactor()).fit(points).scores
    assert 5 * scores[:-1].max() < scores[-1] < 1000


def test_external_fits_other_detectors_to_all_duplicates():
    points = np.vstack([np.zeros((50, 3)), POINTS])
    assert_allclose(External(KernelDensity()).fit(points).scores, -KernelDensity().fit(points).score_samples(points))
