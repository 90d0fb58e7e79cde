import numpy as np

from subspace_lab.kernels.cells.features import MAX_MAGNITUDE, encode_values


def test_encode_values_equals_numpy():
    values = np.random.default_rng(0).lognormal(0, 4, (77, 3))
    values[:6, 1] = np.nan, 0, -40, 1e300, -1e300, 0.01
    centres, spreads, log_floors = np.array([1.0, 2, 3]), np.array([4.0, 5, 6]), np.array([np.nan, 0.01, 0.5])
    features = np.full((5, 80), 7, np.float32)
    encode_values(values, centres, spreads, np.zeros(3, np.float32), log_floors, np.array([-1, 4, 3]), 3, features)
    standardized = ((values - centres) / spreads).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    ratios = (values / log_floors)[:, [2, 1]]
    logarithms = np.sign(ratios) * np.log(np.abs(ratios).clip(1, MAX_MAGNITUDE**2))
    np.testing.assert_allclose(features[:, 3:], np.hstack([standardized, logarithms]).T, rtol=1e-6, atol=2e-6)
    assert (features[:, :3] == 7).all()
