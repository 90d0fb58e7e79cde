"""Recording, undoing, saving, exporting and carrying over reviews."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from tests.results.boxes import BOX_FAULTS, create_boxes
from tests.results.support import save_and_load


@pytest.fixture(scope="module")
def box_result():
    return sl.detect(create_boxes())


@pytest.fixture(scope="module")
def reviewed(box_result):
    return box_result.mark_rows(["box100", "box101"], "outlier", "=not measured, Zoë").mark_rows("box200", "ok")


def test_mark_rows_returns_a_new_result_with_the_same_scores(box_result, reviewed):
    assert box_result.reviews.empty
    assert reviewed.reviews["verdict"].to_dict() == {"box100": "outlier", "box101": "outlier", "box200": "ok"}
    assert reviewed.reviews["note"].fillna("").tolist() == ["=not measured, Zoë"] * 2 + [""]
    xr.testing.assert_identical(reviewed.scores, box_result.scores)
    xr.testing.assert_identical(reviewed.flags, box_result.flags)
    pd.testing.assert_frame_equal(reviewed.top(40), box_result.top(40))


def test_mark_rows_replaces_a_verdict_and_keeps_its_note(reviewed):
    reviews = reviewed.mark_rows("box100", "ok").mark_rows("box101", "ok", note="").reviews
    assert reviews["verdict"].tolist() == ["ok"] * 3
    assert reviews["note"].dropna().to_dict() == {"box100": "=not measured, Zoë"}


def test_mark_rows_with_none_restores_the_earlier_ranking(box_result, reviewed):
    undone = reviewed.mark_rows("box300", "ok").mark_rows("box300", None)
    np.testing.assert_array_equal(undone.ranking(50, reviewed=False), reviewed.ranking(50, reviewed=False))
    cleared = reviewed.mark_rows(reviewed.reviews, None)
    assert cleared.reviews.empty
    np.testing.assert_array_equal(cleared.ranking(50, reviewed=False), box_result.ranking(50))


@pytest.mark.parametrize(
    "select_rows",
    [
        lambda result: result.top(3),
        lambda result: result.top(3).index,
        lambda result: set(result.top(3).index),
        lambda result: result.top(3).index.to_numpy(),
        lambda result: [*result.top(3).index, *result.top(2).index],
        lambda result: result.scores.copy(data=np.isin(np.arange(3000), result.ranking(3))),
        lambda result: np.isin(np.arange(3000), result.ranking(3)).tolist(),
        lambda result: (result.top(9)["score"].rank(method="first", ascending=False) <= 3).sort_index(),
    ],
)
def test_mark_rows_accepts_labels_frames_and_masks(box_result, select_rows):
    reviews = box_result.mark_rows(select_rows(box_result), "ok").reviews
    assert sorted(reviews["position"]) == sorted(box_result.ranking(3))


def test_mark_rows_accepts_no_rows(box_result):
    assert box_result.mark_rows([], "ok").reviews.empty
    assert box_result.mark_rows(box_result.reviews).reviews.empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("box1", "bad"), "verdict='bad'"),
        (("box1", True), "verdict=True"),
        (("box1",), "verdict is missing"),
        (("crate1", "ok"), "No row is labelled 'crate1'"),
        (("box1", "ok", 5), "note=5"),
        (("box1", None, "text"), "takes no note"),
        (([True, False], "ok"), "mask"),
    ],
)
def test_mark_rows_rejects_invalid_arguments(box_result, arguments, message):
    with pytest.raises(sl.InputError, match=message):
        box_result.mark_rows(*arguments)


@pytest.mark.parametrize("positions", [-1, 3000, [1.5], "box1"])
def test_mark_rows_at_rejects_invalid_positions(box_result, positions):
    with pytest.raises(sl.InputError, match="from 0 to 2999"):
        box_result.mark_rows_at(positions, "ok")


@pytest.mark.parametrize("file_name", ["run.nc", "run.zarr"])
def test_save_keeps_reviews_and_their_ranking(reviewed, tmp_path, file_name):
    loaded = save_and_load(reviewed, tmp_path / file_name)
    pd.testing.assert_frame_equal(loaded.reviews, reviewed.reviews)
    np.testing.assert_array_equal(loaded.ranking(50, reviewed=False), reviewed.ranking(50, reviewed=False))


def test_with_threshold_keeps_reviews(reviewed):
    pd.testing.assert_frame_equal(reviewed.with_threshold(3).reviews, reviewed.reviews)


@pytest.mark.slow
def test_mark_rows_records_a_row_that_a_loaded_result_does_not_hold(tmp_path):
    loaded = save_and_load(sl.detect(sl.planted(100_000, 3), "fullspace", reference_rows=200), tmp_path / "run.nc")
    position = np.setdiff1d(np.arange(100_000), np.r_[loaded.sample(100_000), loaded.ranking(10_000)])[0]
    marked = loaded.mark_rows(position, "outlier")
    assert marked.reviews["verdict"].to_dict() == {position: "outlier"}
    assert len(marked.mark_rows(loaded.ranking(2), "ok").top(20, reviewed=False)) == 20


def test_export_writes_verdicts_and_notes_to_a_table(box_result, reviewed, tmp_path):
    reviewed.export(tmp_path / "rows.parquet")
    exported = pd.read_parquet(tmp_path / "rows.parquet").set_index("box")
    assert exported["verdict"].dropna().to_dict() == reviewed.reviews["verdict"].to_dict()
    assert exported["note"].dropna().index.tolist() == ["box100", "box101"]
    assert box_result.mark_rows(exported).reviews["verdict"].to_dict() == reviewed.reviews["verdict"].to_dict()


def test_export_escapes_a_note_that_looks_like_a_formula(reviewed, tmp_path):
    reviewed.export(tmp_path / "rows.csv")
    assert pd.read_csv(tmp_path / "rows.csv")["note"][100] == "'=not measured, Zoë"


@pytest.mark.parametrize("file_name", ["grid.nc", "grid.zarr"])
def test_export_writes_verdicts_on_a_grid(grid, tmp_path, file_name):
    time = grid["time"].to_index()[2]
    result = sl.detect(grid, "fullspace").mark_rows((20.0, time), "outlier", "spike").mark_rows_at(0, "ok")
    for _ in range(2):  # an export replaces an earlier one
        result.export(tmp_path / file_name)
    exported = xr.load_dataset(tmp_path / file_name)
    assert exported["verdict"].sel(lat=20, time=time) == 2
    assert exported["verdict"].sum() == 3
    assert exported["review_note"].values.tolist() == ["spike", ""]


def test_mark_rows_carries_reviews_over_by_label(reviewed):
    corrected = create_boxes().drop(index="box101").iloc[::-1]
    corrected.loc["box100", "height"] = corrected.loc["box100", "width"]
    rerun = sl.detect(corrected)
    carried = rerun.mark_rows(reviewed.reviews)
    assert carried.reviews["verdict"].to_dict() == {"box100": "outlier", "box200": "ok"}
    assert carried.reviews["corrected"].to_dict() == {"box100": True, "box200": False}
    assert carried.reviews.loc["box100", "note"] == "=not measured, Zoë"
    assert "1 of 3 reviewed rows are not in this data." in carried.notes
    # The corrected row is ordinary now, and must not raise other ordinary rows.
    expected_ranking = rerun.mark_rows("box200", "ok").top(50, reviewed=False).index.drop("box100", errors="ignore")
    assert carried.top(20, reviewed=False).index.tolist() == expected_ranking[:20].tolist()
    assert rerun.mark_rows(carried.reviews).reviews["corrected"].tolist() == [True, False]


@pytest.mark.parametrize("edit", [lambda frame: frame.drop(index=BOX_FAULTS["zero"]), lambda frame: frame.iloc[::-1]])
def test_mark_rows_refuses_row_numbers_that_have_shifted(edit):
    reviews = sl.detect(create_boxes().reset_index(drop=True)).mark_rows([100, 200], "outlier").reviews
    with pytest.raises(sl.InputError, match="labels are row numbers"):
        sl.detect(edit(create_boxes()).reset_index(drop=True)).mark_rows(reviews)


def test_mark_rows_carries_a_review_to_a_wholly_corrected_row():
    frame = create_boxes().reset_index(drop=True)
    reviews = sl.detect(frame).mark_rows(100, "outlier").reviews
    frame.loc[100] = frame.median()
    assert sl.detect(frame).mark_rows(reviews).reviews["corrected"].to_dict() == {100: True}


def test_mark_rows_carries_reviews_of_repeated_labels_by_position():
    result = sl.detect(create_boxes().rename(index={"box101": "box100"}))
    with pytest.raises(sl.InputError, match="repeated"):
        result.mark_rows("box100", "ok")
    assert result.mark_rows(result.mark_rows_at(101, "ok").reviews).reviews["position"].tolist() == [101]


def test_reviews_renames_an_attribute_that_is_named_like_its_own_column():
    result = sl.detect(create_boxes().rename(columns={"weight": "position"})).mark_rows("box5", "ok")
    assert result.reviews[["position", "position (value)"]].iloc[0].tolist() == [5, create_boxes()["weight"].iloc[5]]
