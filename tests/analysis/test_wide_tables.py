import numpy as np
import pytest

import subspace_lab as sl

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wide_values():
    return np.random.default_rng(0).normal(size=(50, 20_000))


def test_preview_lists_20000_columns(wide_values):
    assert len(sl.preview(wide_values).columns) == 20_000


def test_corr_refuses_20000_columns(wide_values):
    with pytest.raises(sl.InputError, match="corr takes at most 5,000 attributes"):
        sl.corr(wide_values)


def test_contrast_reads_two_of_20000_columns(wide_values):
    assert sl.contrast(wide_values, [3, 19_999]) == sl.contrast(wide_values[:, [3, 19_999]], [0, 1])
