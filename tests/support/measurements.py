"""A table with relations between numbers and a category, whose cells the tests alter."""

import numpy as np
import pandas as pd


def make_measurements(row_count=900, seed=0):
    """Row i has species i % 3. Its size gives length, width, depth and mass, each with 1.5% of noise."""
    rng, species_indices = np.random.default_rng(seed), np.arange(row_count) % 3
    size = np.array([30, 45, 65])[species_indices] * rng.lognormal(0, 0.06, row_count)
    exact_values = {"length": size, "width": size / 2, "depth": size / 5, "mass": size**2}
    frame = pd.DataFrame(exact_values) * rng.lognormal(0, 0.015, (row_count, 4))
    species = np.array(["Adelie", "Chinstrap", "Gentoo"])[species_indices]
    return frame.assign(noise=rng.normal(size=row_count), species=species)
