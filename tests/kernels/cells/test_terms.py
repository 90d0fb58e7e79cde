"""Additive terms against NumPy."""

import numpy as np

from subspace_lab.kernels.cells.terms import CLIPPED, EQUALS, IS_MISSING, TERM_DTYPE, add_terms


def test_add_terms_equals_numpy():
    rng = np.random.default_rng(0)
    features = np.array([rng.normal(size=2500), rng.integers(4, size=2500)], np.float32)
    features[rng.random(features.shape) < 0.1] = np.nan
    terms = [(0, 0, CLIPPED, -0.5, 1, 0.25, 2), (0, 1, EQUALS, 2, 0, 0.5, -3), (1, 0, IS_MISSING, 0, 0, 0, 7)]
    outputs = np.ones((2, 2500), np.float32)
    add_terms(features, np.array(terms, TERM_DTYPE), outputs)
    clipped = np.nan_to_num(2 * (features[0].clip(-0.5, 1) - 0.25))
    indicator = np.where(np.isnan(features[1]), 0, -3 * ((features[1] == 2) - 0.5))
    np.testing.assert_allclose(outputs, [1 + clipped + indicator, 1 + 7 * np.isnan(features[0])], atol=1e-6)


def test_add_terms_applies_guards_to_single_rows_anywhere_in_a_block():
    terms = [(0, 0, CLIPPED, 1, np.inf, 1, 1), (1, 0, CLIPPED, -np.inf, 0, 0, -1), (2, 0, IS_MISSING, 0, 0, 0, 5)]
    for row in (0, 15, 511, 512, 1040, 1042):
        for output, value in enumerate((6, -5, np.nan)):
            features = np.full((1, 1043), 0.5, np.float32)
            features[0, row] = value
            outputs, expected = np.zeros((2, 3, 1043), np.float32)
            add_terms(features, np.array(terms, TERM_DTYPE), outputs)
            expected[output, row] = 5
            np.testing.assert_array_equal(outputs, expected)
