"""NumPy and Dask arrays, and the remedies that their error messages advise."""

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.io.loading import load_table

VALUES = np.random.default_rng(0).normal(size=(60, 3))
OUTLIER_MASK = np.arange(60) == 7


@pytest.mark.parametrize(
    "truth",
    [
        np.where(OUTLIER_MASK, -1, 1),
        np.r_[np.where(OUTLIER_MASK, -1, 1)[:-1], np.nan],
        np.ma.masked_equal(np.r_[OUTLIER_MASK[:-1], 9], 9),
        np.where(OUTLIER_MASK, "-1", "1"),
        OUTLIER_MASK,
    ],
)
def test_load_table_reads_the_same_truth_from_numpy_and_dask(truth):
    for values in (truth, dask.array.from_array(truth, 25)):
        np.testing.assert_array_equal(load_table(VALUES, truth=values).truth, OUTLIER_MASK)


def test_load_table_does_not_take_chunked_classes_for_a_truth():
    dataset = xr.Dataset(pd.DataFrame(VALUES, columns=list("abc")).assign(**{"class": np.arange(60) % 3 + 1}))
    assert load_table(dataset.chunk(25)).truth is None


def test_load_table_treats_masked_cells_as_missing():
    masked_values = np.ma.masked_greater(VALUES, 1)
    for data in (masked_values, list(masked_values), dask.array.from_array(masked_values, (25, 2))):
        np.testing.assert_array_equal(np.asarray(load_table(data).values), np.where(VALUES > 1, np.nan, VALUES))


def test_load_table_keeps_the_identifiers_of_an_integer_array_exact():
    values = np.column_stack([2**60 + np.arange(60), np.arange(60) % 7])
    for data in (values, dask.array.from_array(values, 25)):
        assert load_table(data, label=0).layout.get_index("row").tolist() == values[:, 0].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["sort_values", "set_index", "merge"])
def test_detect_scores_arrays_from_shuffled_dask_frames(operation):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(320, 3)), columns=["a", "b", "key"])
    frame.loc[7, "a"] = 50
    dask_frame = dask.dataframe.from_pandas(frame, npartitions=9)
    if operation == "merge":
        dask_frame = dask_frame.merge(dask.dataframe.from_pandas(frame[["key", "b"]], npartitions=9), on="key")
    else:
        dask_frame = getattr(dask_frame, operation)("key")

    persisted_frame = dask_frame.persist()
    result = sl.detect(persisted_frame.to_dask_array(lengths=True), "fullspace")
    np.testing.assert_allclose(result.scores, sl.detect(persisted_frame.compute().to_numpy(), "fullspace").scores)
    assert result.top(1)[0].item() == 50
    np.testing.assert_array_equal(load_table(persisted_frame).values, persisted_frame.compute())


@pytest.mark.parametrize("wrap_array", [np.asarray, dask.array.from_array])
def test_load_table_accepts_the_remedies_for_invalid_arrays(wrap_array):
    cube = wrap_array(VALUES.reshape(20, 3, 3))
    with pytest.raises(sl.InputError, match="Reshape it, or pass a DataArray with sample_dims="):
        load_table(cube)
    np.testing.assert_array_equal(load_table(cube.reshape(60, 3)).values, VALUES)
    np.testing.assert_array_equal(load_table(xr.DataArray(cube), sample_dims=["dim_0", "dim_1"]).values, VALUES)
    with pytest.raises(sl.InputError, match="convert them to real numbers"):
        load_table(wrap_array(VALUES + 0j))
    np.testing.assert_array_equal(load_table(wrap_array(VALUES + 0j).real).values, VALUES)
    with pytest.raises(sl.InputError, match="use a DataFrame"):
        load_table(wrap_array(VALUES), label=[0, 1])
    assert load_table(pd.DataFrame(np.asarray(wrap_array(VALUES))), label=[0, 1]).columns == (2,)


def test_load_table_accepts_the_remedies_for_invalid_roles():
    frame = pd.DataFrame(VALUES, columns=list("abc"))
    truth, sites = pd.Series(OUTLIER_MASK, np.arange(60) + 1), pd.Series(["n", "s"] * 30)
    with pytest.raises(sl.InputError, match=r"truth\.to_numpy\(\)"):
        load_table(frame, truth=truth)
    np.testing.assert_array_equal(load_table(frame, truth=truth.to_numpy()).truth, OUTLIER_MASK)
    with pytest.raises(sl.InputError, match="with assign"):
        load_table(frame, by=sites)
    assert load_table(frame.assign(site=sites), by="site").group_names == ("n", "s")
    counters = pd.DataFrame({"step": np.arange(60)})
    with pytest.raises(sl.InputError, match="with columns="):
        load_table(counters)
    assert load_table(counters, columns="step").columns == ("step",)
