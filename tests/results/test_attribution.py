"""Listings, explanations, events and exports give one answer about a row."""

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl


@pytest.fixture(
    scope="module",
    params=[name if name == "Auto" else pytest.param(name, marks=pytest.mark.slow) for name in sl.methods()],
)
def method_result(request):
    frame = sl.planted(300, 6, groups=[("curve", 2), ("sum", 3)], outliers=3, seed=1).drop(columns="outlier")
    frame.loc[100, "x5"], frame.loc[101, "x0"] = 9, np.nan
    return sl.detect(frame, request.param, share=0.04)


def test_top_explain_and_exports_name_the_same_attributes(method_result, tmp_path):
    method_result.export(tmp_path / "scores.csv")
    exported, dataset = pd.read_csv(tmp_path / "scores.csv", dtype={"suspect": str}), method_result.to_dataset()
    for row, attributes in method_result.top(30)["attributes"].items():
        explanation = method_result.explain(row)
        assert explanation.attributes == attributes
        assert exported.loc[row, "attributes"] == ", ".join(attributes)
        assert dataset["subspace_attributes"][dataset["best_subspace"][row]] == ", ".join(attributes)
        if method_result.flags[row]:
            assert exported.loc[row, "explanation"] == str(explanation)
            assert exported["suspect"].fillna("")[row] == (explanation.suspect or "")
            assert explanation.suspect in (None, *attributes)
    assert exported["explanation"].notna().tolist() == exported["flag"].tolist()


def test_events_name_the_attributes_of_their_rows(method_result):
    events = method_result.events(along="row")
    assert events["steps"].sum() == 12
    for event in events.itertuples():
        row_attributes = method_result.rows(np.arange(event.start, event.end + 1))["attributes"]
        assert set(event.variables) == set().union(*row_attributes)


@pytest.mark.parametrize("flagged_count", [2, 20])
def test_sentence_and_kind_follow_the_threshold(method_result, flagged_count):
    top_rows = method_result.top(25)
    result = method_result.with_threshold(top_rows["score"].iloc[flagged_count])
    for rank, row in enumerate(top_rows.index):
        explanation = result.explain(row)
        assert (explanation.kind == "ordinary") == ("is ordinary" in str(explanation)) == (rank >= flagged_count)
