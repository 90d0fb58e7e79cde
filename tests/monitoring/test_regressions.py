import numpy as np
import pytest

from subspace_lab.kernels.monitoring.charts import CONTINUES, RESTARTS
from subspace_lab.monitoring.regressions import build_features, fit_regressions


@pytest.mark.parametrize("missing_fraction", [0, 0.02, 0.3])
def test_fit_regressions_matches_least_squares_on_the_complete_rows(missing_fraction):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 5)) + 0.3 * rng.normal(size=(2000, 5)) + 1
    levels[rng.random(levels.shape) < missing_fraction] = np.nan
    levels[:, 4] = np.nan
    features = build_features(levels, np.where(np.arange(2000) % 500, CONTINUES, RESTARTS), np.zeros(5, bool))
    regressions = fit_regressions(features, np.ones(5))
    assert (regressions.variables[4::5] == -1).all()
    assert (regressions.variables[:, 2] >= 0).any()
    for variables, centres, weights, _ in zip(*regressions, strict=True):
        if count := np.count_nonzero(variables >= 0):
            samples = features[variables[:count]].T
            samples = samples[~np.isnan(samples).any(axis=1)]
            np.testing.assert_allclose(centres[:count], samples.mean(axis=0))
            samples -= samples.mean(axis=0)
            np.testing.assert_allclose(-weights[1:count], np.linalg.lstsq(samples[:, 1:], samples[:, 0])[0], atol=1e-9)
