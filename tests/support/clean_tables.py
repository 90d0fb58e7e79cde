"""Generators of tables without outliers, for tests and benchmarks. Each takes a random generator and a shape."""

import numpy as np


def make_heteroscedastic_table(rng, shape):
    row_count, column_count = shape
    size = rng.lognormal(size=(row_count, 1))
    proportional = size * rng.normal(2, 0.3, (row_count, column_count // 2))
    funnel = np.log(size) + np.abs(np.log(size)) * rng.normal(size=(row_count, column_count // 2))
    return np.hstack([size, proportional, funnel])


def make_price_tier_table(rng, shape):
    counts = rng.geometric(0.3, shape[0])
    prices = rng.choice([4.99, 9.99, 19.99, 49.99, 199.0], shape[0], p=[0.4, 0.3, 0.15, 0.1, 0.05])
    return np.column_stack([counts, prices, (counts * prices).round(2)])


def make_factor_table(rng, shape):
    return rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1])) + rng.normal(0, 0.5, shape)


CLEAN_FAMILIES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(0, 2, shape),
    "Student": lambda rng, shape: rng.standard_t(3, shape),
    "sparse counts": lambda rng, shape: rng.poisson(0.1, shape),
    "heteroscedastic": make_heteroscedastic_table,
    "price tiers": make_price_tier_table,
    "factors": make_factor_table,
}
