"""Dask arrays that cannot be read block by block are refused, and each advised remedy works."""

import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import subspace_lab as sl
from subspace_lab.execution.executor import Executor

SHUFFLES = {
    "sort_values": lambda frame: frame.sort_values("key"),
    "set_index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(frame[["key"]].assign(double_key=2 * frame.key), on="key"),
}


@pytest.fixture(scope="module")
def dask_frame():
    frame = sl.planted(400, 4).drop(columns="outlier").assign(key=np.random.default_rng(0).random(400))
    return dd.from_pandas(frame, npartitions=10)


def read_array(array):
    with Executor(False) as executor:
        return next(executor.stream("reading", np.asarray, [(array,)]))


def compute_scores(data, client=False):
    return sl.detect(data, "fullspace", client=client).scores


@pytest.mark.slow
@pytest.mark.parametrize("shuffle_name", SHUFFLES)
def test_array_graph_rejects_disk_shuffle_and_accepts_remedies(shuffle_name, dask_frame, tmp_path):
    shuffled_frame = SHUFFLES[shuffle_name](dask_frame)
    shuffled_array = shuffled_frame.to_dask_array(lengths=True)
    with pytest.raises(sl.InputError, match=r"Dask shuffle .* \.persist\(\)"):
        read_array(shuffled_array)
    persisted_array = shuffled_array.persist()
    assert_array_equal(compute_scores(persisted_array), compute_scores(persisted_array.compute()))
    shuffled_array.rechunk(100).to_zarr(tmp_path / "saved.zarr")
    saved_array = da.from_zarr(tmp_path / "saved.zarr")
    assert_array_equal(compute_scores(saved_array), compute_scores(saved_array.compute()))


@pytest.mark.slow
def test_array_graph_reads_task_shuffle(dask_frame):
    sorted_array = dask_frame.sort_values("key", shuffle_method="tasks").to_dask_array(lengths=True)
    assert_array_equal(read_array(sorted_array), dask_frame.compute().sort_values("key").to_numpy())


@pytest.mark.slow
@pytest.mark.cluster
def test_array_graph_rejects_p2p_rechunk_and_accepts_it_persisted(two_processes):
    values = np.random.default_rng(0).random((400, 3))
    rechunked_array = da.from_array(values, (-1, 1)).rechunk((100, -1), method="p2p")
    with pytest.raises(sl.InputError, match=r"p2p method.*\.persist\(\)"):
        read_array(rechunked_array)
    assert_array_equal(compute_scores(two_processes.persist(rechunked_array), two_processes), compute_scores(values))


def test_row_read_rejects_wrongly_declared_chunks_and_accepts_remedy():
    values = np.random.default_rng(0).random((400, 3))
    shortened_array = da.from_array(values, (100, -1)).map_blocks(lambda chunk: chunk[::2], dtype=float)
    with pytest.raises(sl.InputError, match=r"has 50 rows, but its \.chunks declares 100"):
        compute_scores(shortened_array)
    assert_array_equal(compute_scores(shortened_array.persist().compute_chunk_sizes()), compute_scores(values[::2]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "expected_output"), [("True", "DASK_ARRAY__QUERY_PLANNING=False"), ("False", "scored")]
)
def test_detect_names_query_planning_and_works_without_it(setting, expected_output, tmp_path):
    script = """
import dask.array as da, numpy as np, xarray as xr, subspace_lab as sl
values = np.random.default_rng(0).random((300, 3))
dataset = xr.Dataset(sl.planted(300, 4)).chunk(100)
for data, out in [(da.from_array(values, 100), None), (dataset, None), (values, "o.zarr")]:
    try:
        sl.detect(data, "fullspace", out=out, progress=False)
        print("scored")
    except sl.InputError as error:
        print(error)
"""
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": setting, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert [expected_output in line for line in output.splitlines()] == [True] * 3
