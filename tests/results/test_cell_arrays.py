"""Cell scores, flags and predictions are the same for every form of input, and after saving."""

import numpy as np
import pytest
import xarray as xr

import subspace_lab as sl
from tests.results.support import save_and_load
from tests.support.measurements import make_measurements

CELL_FIELDS = ["cell_scores", "cell_flags", "predicted_values", "predicted_intervals"]


@pytest.fixture(scope="module")
def measurements():
    frame = make_measurements(600)
    frame.loc[7, "mass"] *= 2
    frame.loc[8, "species"], frame.loc[9, "width"] = "Adelie", np.nan
    return frame


@pytest.fixture(scope="module")
def frame_result(measurements):
    return sl.detect(measurements)


def test_cell_arrays_of_a_frame_have_its_labels_and_columns(measurements):
    result = sl.detect(measurements.set_axis([f"bird {index}" for index in range(600)]).rename_axis("bird"))
    assert result.cell_scores.dims == result.cell_flags.dims == ("bird", "attribute")
    assert result.predicted_intervals.dims == ("bird", "attribute", "bound")
    assert list(result.predicted_values) == result.cell_scores["attribute"].to_numpy().tolist() == list(measurements)
    assert result.cell_flags.sel(bird="bird 7", attribute="mass")
    assert result.cell_flags.sel(bird="bird 8", attribute="species")
    assert not result.cell_flags[~result.flags].any()
    np.testing.assert_array_equal(np.isnan(result.cell_scores), measurements.isna())
    assert np.isnan(result.predicted_intervals.sel(attribute="species")).all()


@pytest.mark.parametrize("chunks", [None, {"site": 1, "plot": 70}])
def test_cell_arrays_of_a_dataset_equal_those_of_the_frame(measurements, chunks):
    numbers = measurements.drop(columns="species")
    variables = {name: (("site", "plot"), column.to_numpy().reshape(3, 200)) for name, column in numbers.items()}
    dataset = xr.Dataset(variables, {"site": list("abc")})
    dataset["mass"].attrs["units"] = "g"
    actual, expected = sl.detect(dataset.chunk(chunks) if chunks else dataset), sl.detect(numbers)
    assert actual.cell_scores.dims == ("site", "plot", "attribute")
    assert actual.cell_flags.sel(site="a", attribute="mass")[7]
    assert actual.predicted_values["mass"].attrs["units"] == "g"
    for field in ("cell_scores", "cell_flags", "predicted_intervals"):
        np.testing.assert_array_equal(
            getattr(actual, field).to_numpy().ravel(), getattr(expected, field).to_numpy().ravel()
        )
    np.testing.assert_array_equal(actual.predicted_values["mass"].to_numpy().ravel(), expected.predicted_values["mass"])


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
def test_load_restores_cell_arrays_and_sentences(frame_result, extension, tmp_path):
    loaded = save_and_load(frame_result, tmp_path / f"run{extension}")
    for field in CELL_FIELDS:
        xr.testing.assert_identical(getattr(loaded, field), getattr(frame_result, field))
    assert [str(loaded.explain(row)) for row in (7, 8, 9)] == [str(frame_result.explain(row)) for row in (7, 8, 9)]


@pytest.mark.slow
def test_cell_arrays_of_a_long_chunked_table_are_lazy_and_survive_saving(tmp_path):
    frame = make_measurements(120_000).drop(columns="species").eval("girth = width + depth")
    frame.loc[119_000, "girth"] += 3
    dataset = frame.rename_axis("row").to_xarray().chunk(50_000)
    result, expected = sl.detect(dataset), sl.detect(frame)
    assert result.cell_scores.chunks
    assert result.predicted_values["mass"].chunks
    np.testing.assert_array_equal(result.cell_scores, expected.cell_scores)

    without_data = save_and_load(result, tmp_path / "run.nc")
    np.testing.assert_array_equal(without_data.cell_flags, expected.cell_flags)
    assert without_data.cell_flags.sel(attribute="girth")[119_000]
    assert without_data.rules[["attribute", "violations"]].to_numpy().tolist() == [["girth", 1]]
    with_data = sl.load(tmp_path / "run.nc", data=dataset)
    np.testing.assert_array_equal(with_data.predicted_values["mass"], expected.predicted_values["mass"])
