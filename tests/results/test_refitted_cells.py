"""A result of format 1 holds no cell model, so one is fitted to its stored rows."""

import numpy as np
import pytest

import subspace_lab as sl
from tests.results.support import save_and_load
from tests.results.test_format_1 import FILE, ODD, table


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_format_1_result_gains_cells_and_keeps_its_scores(is_saved_again, tmp_path):
    result, frame = sl.load(FILE), table()
    stored_scores = result.row_scores.copy()
    if is_saved_again:
        result = save_and_load(result, tmp_path / "run.nc")
    assert result.rules[["attributes", "violations"]].to_numpy().tolist() == [[("a", "b"), 1]]
    assert result.explain(ODD).suspect in ("a", "b")
    assert np.flatnonzero(result.cell_flags.any("attribute")).tolist() == [7]
    assert np.median(np.abs(result.predicted_values["b"].to_numpy() - frame["b"])) < 0.02
    assert np.isnan(result.cell_scores.sel(attribute="c")[3])
    assert result.categories == {}
    np.testing.assert_array_equal(result.row_scores, stored_scores)
