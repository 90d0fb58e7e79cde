"""Thresholds, notes and chunk invariance of a whole run."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import subspace_lab as sl
from subspace_lab.models.ensemble import RowScores
from subspace_lab.pipeline import profile


@dataclass(frozen=True)
class FirstColumn(sl.Method):
    """The score is the first attribute, or infinity from 100 on."""

    def search(self, search):
        return sl.SearchResult([(0, 1)], np.ones(1))

    def create_scorer(self, reference, search_result, model, seed, scaling):
        return FirstColumnScorer(reference)


@dataclass
class FirstColumnScorer:
    reference: np.ndarray

    def fit(self, executor):
        return self.score(self.reference)

    def score(self, points):
        return RowScores(np.where(points[:, 0] >= 100, np.inf, points[:, 0]), np.zeros(len(points), np.int32))


@pytest.mark.parametrize("share", [None, 0.01, 0.295])
@pytest.mark.parametrize("infinite_count", [1, 30])
def test_detect_ranks_and_flags_infinite_scores(share, infinite_count, tmp_path):
    values = np.random.default_rng(0).random((100, 2))
    values[40 : 40 + infinite_count, 0] = 100
    result = sl.detect(values, FirstColumn(), scale=None, share=share, missing=[], reference_rows=50)
    assert np.isfinite(result.threshold)
    assert result.top(1).index[0] == 40
    assert result.flags[40 : 40 + infinite_count].all()
    for name, read_table in (("a.csv", pd.read_csv), ("a.xlsx", partial(pd.read_excel, engine="openpyxl"))):
        result.export(tmp_path / name)
        assert read_table(tmp_path / name)["score"].idxmax() == 40


@pytest.mark.parametrize(
    ("last_line", "is_suspect"), [("0.5,0.5", False), ("9.5,0.5", True), ("9.5,0.5\n", False)], ids=repr
)
def test_detect_notes_flagged_value_at_unterminated_end(last_line, is_suspect, tmp_path):
    text = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"]).to_csv(index=False)
    (tmp_path / "in.csv").write_text(text + last_line)
    result = sl.detect(tmp_path / "in.csv", FirstColumn(), scale=None)
    assert any("may be cut off" in note for note in result.notes) == is_suspect


@pytest.mark.slow
@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.lists(st.integers(0, 300), max_size=6), st.integers(1, 3), st.sampled_from([None, 0.05]))
def test_detect_is_invariant_to_random_chunks(boundaries, column_chunk_size, share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((300, 3)) < 0.02, np.nan, rng.random((300, 3)).round(2))
    row_chunks = tuple(np.diff([0, *sorted(boundaries), 300]).tolist())
    options = {"client": False, "share": share, "search_rows": 50, "reference_rows": 60}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(profile, "SAMPLE_ROWS", 100)
        expected = sl.detect(values, "fullspace", **options)
        actual = sl.detect(da.from_array(values, (row_chunks, column_chunk_size)), "fullspace", **options)
    np.testing.assert_array_equal(actual.scores, expected.scores)
    assert actual.threshold == expected.threshold
    pd.testing.assert_frame_equal(actual.top(20), expected.top(20))
