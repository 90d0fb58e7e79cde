"""Loading a result whose method has since changed its scoring version."""

from dataclasses import dataclass

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab import registry


@dataclass(frozen=True)
class Radius(sl.Model):
    """The distance from the median, raised to the power of the subspace's size."""

    def fit(self, points, seed=0):
        return FittedRadius(points)


class FittedRadius:
    def __init__(self, points):
        self.median = np.median(points, axis=0)
        self.scores = self.score(points)

    def score(self, points):
        return np.linalg.norm(points - self.median, axis=1) ** points.shape[1]


def install_version_1():
    @sl.register
    @dataclass(frozen=True)
    class Evolving(sl.Method):
        removed_later: int = sl.parameter(1, "Version 2 drops this parameter.")

        def search(self, search):
            return sl.SearchResult([(0, 1)], np.ones(1))


def install_version_2():
    @sl.register
    @dataclass(frozen=True)
    class Evolving(sl.Method):
        scoring_version = 3

        def search(self, search):
            return sl.SearchResult([(0, 1, 2), (1, 2, 3)], np.ones(2))

        def compute_threshold(self, scores, model, false_alarm_rate):
            return float(np.quantile(scores, 0.97))


@pytest.fixture
def values(monkeypatch):
    monkeypatch.setattr(registry, "_registered_classes", {})
    install_version_1()
    return np.random.default_rng(0).normal(size=(900, 4))


def save_and_upgrade(result, path):
    result.save(path)
    install_version_2()
    return sl.load(path)


@pytest.mark.parametrize("share", [None, 0.2])
def test_score_flags_new_rows_like_fresh_run_of_installed_version(values, share, tmp_path):
    options = {"model": Radius(), "share": share, "reference_rows": 300}
    original = sl.detect(values[:400], "evolving", **options)
    loaded = save_and_upgrade(original, tmp_path / "run.nc")
    fresh = sl.detect(values[:400], "evolving", **options)
    new_scores, expected_flags = loaded.score(values[400:]), fresh.score(values[400:]) > fresh.threshold
    np.testing.assert_array_equal(new_scores > loaded.threshold, expected_flags)
    assert (expected_flags != (original.score(values[400:]) > original.threshold)).any()
    assert "scoring version 2" in new_scores.notes[-1]
    np.testing.assert_array_equal(loaded.scores, original.scores)
    np.testing.assert_array_equal(loaded.flags, original.flags)
    assert loaded.top().equals(original.top())


def test_score_keeps_flagged_fraction_of_with_threshold(values, tmp_path):
    loaded = save_and_upgrade(sl.detect(values, "evolving", model=Radius()), tmp_path / "run.nc")
    adjusted = loaded.with_threshold(float(loaded.scores.quantile(0.7)))
    assert int((adjusted.score(values) > adjusted.threshold).sum()) == int(adjusted.flags.sum()) == 270


def test_save_keeps_stored_scoring_version_and_one_note(values, tmp_path):
    save_and_upgrade(sl.detect(values, "evolving", model=Radius()), tmp_path / "run.nc").save(tmp_path / "again.nc")
    assert ["scoring version 2" in note for note in sl.load(tmp_path / "again.nc").notes] == [True]


@pytest.mark.slow
def test_explain_reports_stored_score(values, tmp_path):
    values[5, 1] = 12
    loaded = save_and_upgrade(sl.detect(values, "evolving", model=Radius()), tmp_path / "run.nc")
    explanation = loaded.explain(5)
    assert (explanation.attributes, explanation.score) == ((1,), float(loaded.scores[5]))
