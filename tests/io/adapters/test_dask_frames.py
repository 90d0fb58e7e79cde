import dask.dataframe
import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.data.table import is_lazy
from subspace_lab.io.loading import load_table


@pytest.fixture
def frame():
    return sl.planted(600, 4).assign(site=["north", "south"] * 299 + ["east"] * 2, team=[1, 2, 3] * 200)


@pytest.mark.parametrize("index", [None, pd.date_range("2024", periods=600, name="time")], ids=["positions", "dates"])
def test_load_table_keeps_a_dask_frame_lazy(frame, index):
    frame = frame if index is None else frame.set_index(index)
    dask_frame = dask.dataframe.from_pandas(frame, npartitions=5)
    table, expected = (load_table(data, by="team", categories="auto") for data in (dask_frame, frame))
    assert is_lazy(table.values)
    assert (table.columns, table.categories) == (expected.columns, {"site": ("east", "north", "south")})
    for name in ("values", "groups", "truth"):
        np.testing.assert_array_equal(getattr(table, name), getattr(expected, name))
    assert table.layout.time_name == expected.layout.time_name


def test_load_table_keeps_the_index_of_a_filtered_dask_frame(frame):
    dask_frame = dask.dataframe.from_pandas(frame, npartitions=5)
    table = load_table(dask_frame[(dask_frame.index.to_series() > 300) & (dask_frame.team == 1)])
    assert table.layout.get_index("row").tolist() == list(range(303, 600, 3))
    np.testing.assert_array_equal(table.values[:, 0], frame.x0[303::3])


def test_load_table_refuses_a_dask_frame_whose_row_order_changes(frame):
    dask_frame = dask.dataframe.from_pandas(frame, npartitions=2)
    with pytest.raises(sl.InputError, match="persist"):
        load_table(dask_frame.map_partitions(lambda partition: partition.sample(frac=1)))


def test_load_table_refuses_an_empty_dask_frame(frame):
    with pytest.raises(sl.InputError, match="no rows"):
        load_table(dask.dataframe.from_pandas(frame[:0], npartitions=1))


@pytest.mark.slow
def test_detect_scores_a_dask_frame_as_the_pandas_frame(frame):
    result, expected = sl.detect(dask.dataframe.from_pandas(frame, npartitions=5)), sl.detect(frame)
    np.testing.assert_array_equal(result.scores, expected.scores)
    pd.testing.assert_frame_equal(result.clean_data(), expected.clean_data(), check_dtype=False)


@pytest.mark.slow
def test_detect_scores_a_dask_frame_on_a_cluster(frame, two_processes):
    result = sl.detect(dask.dataframe.from_pandas(frame, npartitions=5), "fullspace", client=two_processes)
    np.testing.assert_array_equal(result.scores, sl.detect(frame, "fullspace").scores)
