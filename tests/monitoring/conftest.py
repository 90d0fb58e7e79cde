import pytest

import subspace_lab as sl

from ..support.rig import FITTED_ROW_COUNT, add_offset, simulate_rig


@pytest.fixture(scope="package")
def fitted():
    return sl.detect(simulate_rig()[:FITTED_ROW_COUNT])


@pytest.fixture
def ordinary_rows():
    return simulate_rig()[FITTED_ROW_COUNT:].copy()


@pytest.fixture
def faulty_rows(ordinary_rows):
    return add_offset(ordinary_rows)
