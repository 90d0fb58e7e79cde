"""Auto on values near and beyond the limits of float32."""

import numpy as np
import pytest

import subspace_lab as sl

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def values():
    values = np.random.default_rng(0).normal(size=(500, 5))
    values[7] = 4  # rare as a whole row, and hardly in any one cell
    return values


@pytest.mark.parametrize("unit", [1e-50, 1e-9, 1e25, 1e100])
def test_detect_without_scaling_ignores_a_unit_that_all_columns_share(values, unit):
    expected, actual = (sl.detect(table, scale=None, client=False) for table in (values, values * unit))
    assert np.flatnonzero(actual.flags).tolist() == [7]
    np.testing.assert_allclose(actual.scores, expected.scores, atol=0.01)


def test_detect_without_scaling_flags_a_value_whose_square_overflows(values):
    values *= 1e6
    values[3, 0] = 3e27
    result = sl.detect(values, scale=None, missing=[], client=False)
    assert np.flatnonzero(result.flags).tolist() == [3, 7]


def test_detect_predicts_columns_that_span_hundreds_of_orders_of_magnitude():
    exponents = 80 * np.random.default_rng(0).normal(size=(64, 1))
    result = sl.detect(10 ** (exponents * [1, 0.25, 0.0625]), client=False)
    assert result.predicted_values.to_dataarray().notnull().all()
