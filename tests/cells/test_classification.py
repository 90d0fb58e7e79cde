"""Multinomial regression against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from subspace_lab.cells.classification import _RIDGE, _fit_softmax, compute_softmax


def test_compute_softmax_equals_scipy_without_overflow():
    logits = np.random.default_rng(0).normal(size=(4, 50)) * np.logspace(-1, 4, 50)
    np.testing.assert_allclose(compute_softmax(logits), softmax(logits, axis=0), atol=1e-12)


@pytest.mark.parametrize("logit_scale", [3, 1000], ids=["overlapping", "separable"])
def test_fit_softmax_equals_scikit_learn(logit_scale):
    rng = np.random.default_rng(0)
    matrix = np.vstack([rng.uniform(-0.5, 0.5, (3, 1500)), np.ones(1500)])
    classes = (logit_scale * np.eye(3, 4) @ matrix + rng.gumbel(size=(3, 1500))).argmax(axis=0)
    weights = _fit_softmax(matrix, np.eye(3)[:, classes], np.zeros((3, 4)))
    reference = LogisticRegression(alpha=_RIDGE, fit_intercept=False, tol=1e-8, max_iter=1000).fit(matrix.T, classes)
    np.testing.assert_allclose(compute_softmax(weights @ matrix).T, reference.predict_proba(matrix.T), atol=0.03)
