"""Constants and helpers of the tests of results."""

import pandas as pd

import subspace_lab as sl

ROW_COUNT = 120


FAST_METHOD = sl.HiCS(iterations=10, top=5)


TIMES = pd.date_range("2024-03-30", periods=ROW_COUNT, freq="h")


def save_and_load(result, path, **options):
    result.save(path)
    return sl.load(path, **options)
