"""Results saved in format 1 must stay readable. `python tests/test_format_1.py` writes the file again."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import subspace_lab as sl

FILE = Path(__file__).parents[1] / "data" / "result_format_1.nc"
ODD = "Zoë 7"


def table():
    """Two teams on a line, one gap, and one row off the line."""
    at = np.arange(60)
    x = at * 37 % 60 / 60
    frame = pd.DataFrame(
        {"name": [f"Zoë {n}" for n in at], "team": ["red", "blue"] * 30, "a": x, "b": x + at % 3 / 100}
    )
    frame.loc[7, "b"], frame["c"] = 0.9, np.where(at == 3, -9999, at * 11 % 60)
    return frame


def test_what_was_stored_is_read():
    result, frame = sl.load(FILE), table()
    with xr.open_dataset(FILE) as stored:
        assert stored.format_version == 1
        np.testing.assert_array_equal(result.scores, stored["score"])
        np.testing.assert_array_equal(result.flags, stored["flag"])
        assert ", ".join(result.subspaces["attributes"][0]) == stored["subspace_attributes"][0]
    assert (type(result.method), result.seed, result.columns) == (sl.Auto, 5, ("a", "b", "c"))
    assert result.ignored == {"name": "row label", "team": "groups the rows"}
    rows = result.rows(np.arange(60))
    assert list(rows.index) == list(frame["name"])
    np.testing.assert_array_equal(rows[["a", "b", "c"]], frame[["a", "b", "c"]].replace(-9999, np.nan))


def test_it_explains_rows_and_scores_new_ones():
    result = sl.load(FILE)
    assert result.top(1).index[0] == ODD
    assert set(result.explain(ODD).attributes) == {"a", "b"}
    on_line, off_line = result.score(pd.DataFrame({"team": "red", "a": 0.2, "b": [0.21, 0.8], "c": 30}))
    assert off_line > on_line


if __name__ == "__main__":
    sl.detect(table(), by="team", seed=5).save(FILE)
