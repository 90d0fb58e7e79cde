import numpy as np
import pytest

import subspace_lab as sl


def make_sizes(noise_column_count):
    """Four precise measurements of one size, a rough one, and unrelated columns."""
    rng = np.random.default_rng(0)
    sizes = rng.normal(20, 2, (2000, 1))
    measurements = sizes + rng.normal(0, [0.05, 0.05, 0.05, 0.05, 0.4], (2000, 5))
    return np.hstack([measurements, rng.normal(size=(2000, noise_column_count))])


@pytest.mark.parametrize("noise_column_count", [2, 120])
@pytest.mark.parametrize("zero_count", [2, 3])
def test_clean_data_blanks_exactly_the_zeros_of_a_failed_measurement(zero_count, noise_column_count):
    truth = make_sizes(noise_column_count)
    values = truth.copy()
    values[:8, :zero_count] = 0
    result = sl.detect(values, missing=[])
    np.testing.assert_array_equal(np.isnan(result.clean_data()[:8, :5]), values[:8, :5] == 0)
    np.testing.assert_allclose(result.clean_data(fill="predicted")[:8, :5], truth[:8, :5], atol=0.8)
    for row in range(8):
        explanation = result.explain(row)
        assert explanation.predicted_interval[0] <= truth[row, explanation.suspect] <= explanation.predicted_interval[1]


def test_explain_blames_one_typo_in_a_row_that_is_large_throughout():
    values = make_sizes(2)
    values[0, :5] = 32, 32, 3.2, 32, 32
    result = sl.detect(values)
    assert np.isnan(result.clean_data()[0]).nonzero()[0].tolist() == [2]
