"""Chunked input: workers read it, any chunking gives the same answer, and scores go to Zarr."""

from contextvars import copy_context

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.metrics import roc_auc_score

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.execution.chunks import ChunkReader, LazyRows
from subspace_lab.execution.executor import Executor
from subspace_lab.execution.tasks import cancellation_check
from subspace_lab.io.loading import load_table
from subspace_lab.models.ensemble import RowScores
from subspace_lab.models.leave_one_out import LeaveOneOutLOF
from subspace_lab.pipeline import top_rows, zarr_sink
from subspace_lab.pipeline.blocks import split_into_blocks
from subspace_lab.pipeline.thresholds import compute_exact_quantile
from tests.reference import models as naive_models

pytestmark = pytest.mark.slow

ROW_COUNT = 24_000  # more than the least sample, so that some rows are known to the workers alone
HICS = sl.HiCS(iterations=10, cutoff=10, top=5)
SAMPLED = {"search_rows": 1000, "reference_rows": 1500}


@pytest.fixture(scope="module")
def planted():
    frame = sl.planted(ROW_COUNT, 6, groups=[2, 2], outliers=15)
    truth = frame.pop("outlier").to_numpy()
    values = frame.to_numpy(np.float32, copy=True)
    values[np.random.default_rng(0).random(values.shape) < 0.002] = np.nan
    return values, truth


@pytest.fixture(scope="module")
def in_memory(planted):
    return sl.detect(planted[0], HICS, client=False, **SAMPLED)


def make_dataset(values):
    times = pd.date_range("2020", periods=len(values), freq="min")
    return xr.Dataset({f"v{index}": ("time", column) for index, column in enumerate(values.T)}, {"time": times})


def assert_same_result(result, expected):
    np.testing.assert_array_equal(np.ravel(result.scores), np.ravel(expected.scores))
    np.testing.assert_array_equal(np.ravel(result.flags), np.ravel(expected.flags))
    np.testing.assert_array_equal(result._data.row_best, expected._data.row_best)
    assert result._data.fitted_state.search_result.subspaces == expected._data.fitted_state.search_result.subspaces
    np.testing.assert_array_equal(result._data.top_rows.positions, expected._data.top_rows.positions)
    np.testing.assert_array_equal(result._data.top_rows.values, expected._data.top_rows.values)


def make_logging_array(values, chunks, read_log):
    """A lazy copy of `values` that logs the chunks that are read."""

    def read(block_info=None):
        read_log.append(block_info[None]["chunk-location"])
        return values[tuple(slice(*bounds) for bounds in block_info[None]["array-location"])]

    chunks = da.core.normalize_chunks(chunks, values.shape)
    return da.map_blocks(read, chunks=chunks, meta=values[(slice(0),) * values.ndim], name=f"read{id(read_log)}")


@pytest.mark.parametrize("chunks", [(1000, -1), (-1, 1), (7001, 4), ((1, 23_000, 0, 999), (5, 1))], ids=str)
@pytest.mark.parametrize("cluster", [False, pytest.param(True, marks=pytest.mark.cluster)], ids=["threads", "cluster"])
def test_detect_is_independent_of_chunks(planted, in_memory, chunks, cluster, request):
    client = cluster and request.getfixturevalue("two_processes")
    assert_same_result(sl.detect(da.from_array(planted[0], chunks), HICS, client=client, **SAMPLED), in_memory)


@pytest.mark.parametrize("method", sorted(sl.methods()))
def test_detect_matches_in_memory_for_every_method(method, two_processes):
    values = sl.planted(700, 4).drop(columns="outlier").to_numpy()
    sampled = {"search_rows": 200, "reference_rows": 300}
    expected = sl.detect(values, method, client=False, **sampled)
    assert_same_result(sl.detect(da.from_array(values, (150, 3)), method, client=two_processes, **sampled), expected)


@pytest.mark.parametrize("kind", ["zarr", "netcdf"])
def test_detect_reads_files_only_on_workers(kind, planted, in_memory, two_processes, tmp_path):
    values = planted[0]
    if kind == "zarr":
        make_dataset(values).chunk(time=5000).to_zarr(tmp_path / "in.zarr", zarr_format=2)
        lazy = xr.open_zarr(tmp_path / "in.zarr")
    else:
        for part in range(3):
            make_dataset(values).isel(time=slice(8000 * part, 8000 * (part + 1))).to_netcdf(tmp_path / f"{part}.nc")
        lazy = xr.open_mfdataset(str(tmp_path / "*.nc"))

    def reject_compute(*arguments, **keywords):
        raise AssertionError("the client computed a chunk")

    with dask.config.set(scheduler=reject_compute):
        result = sl.detect(lazy, HICS, client=two_processes, **SAMPLED)
        top = result.top(50)
    assert_same_result(result, in_memory)
    np.testing.assert_array_equal(
        top.iloc[:, 2:], values[np.argsort(-np.nan_to_num(result.scores), kind="stable")[:50]]
    )


def test_block_task_size_is_independent_of_row_count(tmp_path):
    def measure_task_bytes(rows):
        empty = xr.DataArray(da.zeros((rows, 50), chunks=(100_000, 10), dtype="f4"), dims=("time", "variable"))
        empty.to_dataset(name="values").to_zarr(tmp_path / f"{rows}.zarr", compute=False, zarr_format=2)
        block = split_into_blocks(load_table(xr.open_zarr(tmp_path / f"{rows}.zarr")))[-1]
        return len(cloudpickle.dumps(ChunkReader().create_call(len, (block.values,)).arguments))

    assert measure_task_bytes(50_000_000) < 1.1 * measure_task_bytes(500_000) < 50_000


def test_detect_reads_each_chunk_once_per_pass(planted):
    read_log = []
    result = sl.detect(
        make_logging_array(planted[0], (2000, 3), read_log), HICS, client=False, search_rows=1000, reference_rows=4000
    )
    assert sorted(read_log) == sorted(2 * list(np.ndindex(12, 2)))
    read_log.clear()
    assert len(result.top(1000)) == 1000
    assert read_log == []
    held_positions = np.concatenate([result._data.top_rows.positions, result._data.fitted_state.sample.positions])
    other = np.setdiff1d(np.arange(ROW_COUNT), held_positions)[-1]
    np.testing.assert_array_equal(result.rows([other]).iloc[0, 2:].astype("f4"), planted[0][other])
    assert sorted(read_log) == [(11, 0), (11, 1)]


def test_detect_reads_series_chunks_once_per_pass(planted, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100_000)
    read_log = []
    lazy = make_logging_array(planted[0].reshape(-1, 8, 6), (-1, 1, -1), read_log)
    data = xr.DataArray(lazy, dims=("time", "station", "variable"))
    sl.detect(data, HICS, sample_dims=("station", "time"), client=False, search_rows=1000, reference_rows=4000)
    assert len(read_log) == 2 * 8


def test_lazy_rows_compute_shared_reductions_once():
    values, read_log = np.random.default_rng(0).random((4000, 3)), []
    lazy = make_logging_array(values, (100, 3), read_log)
    anomalies = (lazy - lazy.mean(axis=0)) / lazy.std(axis=0)
    tasks = [(LazyRows(anomalies, slice(start, start + 100)),) for start in range(0, 4000, 100)]
    with Executor(False) as executor:
        read = np.vstack(list(executor.stream("reading", np.asarray, tasks)))
    np.testing.assert_allclose(read, stats.zscore(values))
    assert len(read_log) == 3 * 40  # for the mean, the deviation and the rows themselves


def test_detect_handles_grouped_anomalies_on_cluster(planted, two_processes):
    lazy = make_dataset(planted[0][:600, :2]).chunk(time=60)
    climate = lazy.groupby("time.hour").mean().chunk(hour=-1)
    anomalies = (lazy.groupby("time.hour") - climate).rolling(time=3, min_periods=1).max()
    expected = sl.detect(anomalies.compute(), HICS, client=False, reference_rows=80)
    assert_same_result(sl.detect(anomalies, HICS, client=two_processes, reference_rows=80), expected)


@pytest.mark.parametrize("seed", range(5))
def test_lazy_rows_read_any_slice(seed):
    rng = np.random.default_rng(seed)
    values = rng.random((500, 7))
    boundaries = np.sort(rng.integers(500, size=9))
    lazy = da.from_array(values, (tuple(np.diff([0, *boundaries, 500]).tolist()), 3))[::-1] * 2
    row_slices = [slice(low, high + 1) for low, high in np.sort(rng.integers(500, size=(20, 2)))]
    with Executor(False) as executor:
        read = executor.stream("reading", np.asarray, [(LazyRows(lazy, row_slice),) for row_slice in row_slices])
        for row_slice, rows in zip(row_slices, read, strict=True):
            np.testing.assert_array_equal(rows, 2 * values[::-1][row_slice])


def test_detect_uses_persisted_chunks(planted, in_memory, two_processes):
    persisted = two_processes.persist(da.from_array(planted[0], (5000, 4)) + 0)
    for client in (two_processes, False):
        assert_same_result(sl.detect(persisted, HICS, client=client, **SAMPLED), in_memory)


def test_detect_rejects_only_p2p_rechunking(planted, tmp_path):
    data = make_dataset(planted[0][:300]).rename(v0="p2p_latency")
    data.to_zarr(tmp_path / "network.zarr", zarr_format=2)
    for lazy in (data.chunk(time=100), xr.open_zarr(tmp_path / "network.zarr")):
        assert_same_result(sl.detect(lazy, HICS, client=False), sl.detect(data, HICS, client=False))
    exchanged = da.from_array(planted[0], (-1, 1)).rechunk((2000, -1), method="p2p")
    with pytest.raises(sl.InputError, match="p2p method"):
        sl.detect(exchanged, HICS, client=False)


def test_chunk_reader_stops_on_cancel():
    read_log = []
    call = ChunkReader().create_call(len, (make_logging_array(np.zeros((100, 3)), (10, 3), read_log),))
    context = copy_context()
    context.run(cancellation_check.set, lambda: len(read_log) >= 2)
    with pytest.raises(sl.Cancelled):
        context.run(call.function, *call.arguments)
    assert len(read_log) == 2


def test_detect_reads_groups_with_their_rows(planted, two_processes):
    data = make_dataset(planted[0]).assign(site=("time", np.arange(ROW_COUNT) % 3))
    expected = sl.detect(data, HICS, by="site", client=False, **SAMPLED)
    assert_same_result(sl.detect(data.chunk(time=3500), HICS, by="site", client=two_processes, **SAMPLED), expected)


def test_top_row_tracker_rereads_block_above_quota(planted, monkeypatch):
    monkeypatch.setattr(top_rows, "TOP_ROW_COUNT", 1000)
    values = np.nan_to_num(planted[0], nan=0.5)
    values[9000:10_000] += np.random.default_rng(0).normal(0, 30, (1000, 6))
    events = []
    lazy = da.from_array(values, (1000, -1))
    result = sl.detect(lazy, HICS, client=False, progress=events.append, search_rows=1000, reference_rows=100)
    order = np.argsort(-result.row_scores, kind="stable")[:1000]
    assert "reading top rows" in {event.stage for event in events}
    np.testing.assert_array_equal(result._data.top_rows.positions, order)
    np.testing.assert_array_equal(result._data.top_rows.values, values[order])


@pytest.mark.parametrize(
    "method", [HICS, sl.RefOut(pool=10, objects=0.005), sl.Auto()], ids=lambda method: type(method).__name__
)
def test_detect_samples_sorted_data_uniformly(method):
    frame = sl.planted(ROW_COUNT, 6, groups=[2, 2], outliers=15).sort_values("x0")
    truth, lazy = frame.pop("outlier"), da.from_array(frame.to_numpy(), (2000, -1))
    result = sl.detect(lazy, method, client=False, search_rows=2000, reference_rows=4000)
    detector = result._data.fitted_state
    reference = detector.sample.positions[detector.pooled_group.reference]
    assert stats.ks_2samp(result.row_scores[reference], np.delete(result.row_scores, reference)).pvalue > 0.001
    for positions in (reference, detector.sample.positions[detector.search_indices]):
        assert stats.kstest(positions / ROW_COUNT, "uniform").pvalue > 0.001
    assert roc_auc_score(truth, result.scores) > 0.99


@pytest.mark.parametrize("empty", [np.nan, -9999])
def test_detect_enlarges_sample_of_masked_grid(empty):
    frame = sl.planted(2000, 4, groups=[2])
    truth, values = frame.pop("outlier"), np.full((400_000, 4), empty, np.float32)
    values[::200] = frame
    result = sl.detect(da.from_array(values, (70_000, 2)), HICS, client=False, **SAMPLED)
    assert result.sizes["search_rows"] == 1000 and result.sizes["reference_rows"] > 1200
    assert np.isnan(result.row_scores).sum() == 398_000 and roc_auc_score(truth, result.scores[::200]) > 0.99
    assert_same_result(result, sl.detect(values, HICS, client=False, **SAMPLED))


@pytest.mark.parametrize("kind", ["distinct", "grid", "copies", "few"])
@pytest.mark.parametrize("k", [1, 5])
def test_leave_one_out_lof_matches_reference(kind, k):
    points = np.random.default_rng(k).random((k + 2 if kind == "few" else 60, 2))
    if kind == "grid":
        points = np.argwhere(np.ones((12, 12)))[np.random.default_rng(k).permutation(144)[:60]] / 11
    if kind == "copies":
        points = np.repeat(points[:20], 1 + np.arange(20) % min(k, 3), axis=0)
    expected = [naive_models.lof(np.delete(points, index, axis=0), k, [row])[0] for index, row in enumerate(points)]
    np.testing.assert_allclose(LeaveOneOutLOF(k).fit(points).scores, expected, rtol=1e-9)


def test_leave_one_out_lof_handles_duplicates():
    rng = np.random.default_rng(0)
    points = np.vstack([np.zeros((30, 2)), np.ones((6, 2)), rng.random((60, 2))])
    expected = [naive_models.lof(np.delete(points, index, axis=0), 5, [row])[0] for index, row in enumerate(points)]
    actual_scores = LeaveOneOutLOF(5).fit(points).scores
    np.testing.assert_allclose(actual_scores[:36], expected[:36], rtol=1e-9)
    np.testing.assert_allclose(
        actual_scores, expected, rtol=0.1
    )  # a pile's radius is kept when a row beside it is left out


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(zarr_sink, "_CHUNK_ROWS", 700)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stations", [1, 8, 1000])
def test_out_writes_scores_on_input_coordinates(stations, planted, in_memory, small_chunks, tmp_path):
    coords = {
        "time": pd.date_range("2020", periods=ROW_COUNT // stations, freq="h"),
        "station": [f"Köln {index}" for index in range(stations)],
        "height": ("station", np.arange(stations) * 1.5),
    }
    data = xr.DataArray(planted[0].reshape(-1, stations, 6), coords, ("time", "station", "variable"))
    result = sl.detect(data.chunk(time=len(data) // 5), HICS, client=False, out=tmp_path / "scores.zarr", **SAMPLED)
    assert result.scores.chunks is not None
    assert_same_result(result, in_memory)
    np.testing.assert_array_equal(result.ranking(12_000), in_memory.ranking(12_000))
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "scores.zarr"), result._data.to_dataset())
    assert xr.open_zarr(tmp_path / "scores.zarr").attrs["threshold"] == in_memory.threshold
    assert [path.name for path in tmp_path.iterdir()] == ["scores.zarr"]


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=60, freq="h", tz="Europe/Berlin"),
        pd.MultiIndex.from_product([["a", "b"], range(30)], names=["site", "day"]),
        pd.Index([1, "two", None] * 20),
        pd.period_range("2020", periods=60, freq="M"),
        pd.CategoricalIndex(["a", "b"] * 30),
    ],
    ids=["zone", "levels", "mixed", "periods", "categories"],
)
def test_out_accepts_any_index(index, tmp_path):
    frame = sl.planted(60, 4).set_axis(index).assign(**{"flag": "ok", "a/b": "text"})
    result = sl.detect(frame, HICS, out=tmp_path / "scores.zarr")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").score, sl.detect(frame, HICS).scores)
    assert len(result.top(3)) == 3


def test_score_writes_to_zarr(planted, in_memory, small_chunks, tmp_path):
    new = da.from_array(planted[0][:3000] + 0.01, (900, 2))
    in_memory.score(new, client=False, out=tmp_path / "new.zarr")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "new.zarr").score, in_memory.score(new.compute()))


@pytest.mark.parametrize("share", [1e-5, 0.013, 0.5, 0.9999])
@pytest.mark.parametrize("is_uniform", [True, False])
def test_compute_exact_quantile_matches_numpy(share, is_uniform, small_chunks, tmp_path):
    scores = np.random.default_rng(0).exponential(size=5000).round(3)
    scores[::17] = np.nan
    known = scores[~np.isnan(scores)]
    sample = known[:2000] if is_uniform else np.sort(known)[:2000]
    expected, layout = np.nanquantile(scores, 1 - share), load_table(np.zeros((5000, 1))).layout
    with zarr_sink.open_zarr_sink(layout, tmp_path / "scores.zarr") as sink:
        sink.write_block(slice(0, 5000), RowScores(scores, np.zeros(5000, np.int32)))
        assert compute_exact_quantile(sink, 1 - share, sample) == pytest.approx(expected, rel=1e-12)


def test_out_invalidates_result_of_replaced_run(tmp_path):
    first = sl.detect(sl.planted(100, 4), HICS, out=tmp_path / "scores.zarr")
    second = sl.detect(sl.planted(100, 4, seed=1), HICS, out=tmp_path / "scores.zarr")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").score, second.scores)
    with pytest.raises(sl.InputError, match="replaced"):
        first.scores.compute()


def test_out_never_replaces_other_data(tmp_path):
    data = make_dataset(np.random.default_rng(0).random((100, 3)))
    data.to_zarr(tmp_path / "in.zarr", zarr_format=2)
    sl.detect(data, HICS, out=tmp_path / "annotated.zarr")
    data.drop_vars("time").to_zarr(tmp_path / "annotated.zarr", mode="a")
    (tmp_path / "notes.zarr").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for out in ("in.zarr", "in.zarr/scores.zarr", "annotated.zarr", "notes.zarr", "absent/scores.zarr", "scores.csv"):
        with pytest.raises(sl.InputError):
            sl.detect(tmp_path / "in.zarr", HICS, out=tmp_path / out)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_out_keeps_earlier_store_on_cancel(planted, in_memory, small_chunks, tmp_path):
    def cancel_midway(progress):
        if progress.stage == "scoring rows" and progress.done and progress.state == "running":
            raise sl.Cancelled

    sl.detect(planted[0], HICS, out=tmp_path / "scores.zarr", **SAMPLED)
    with pytest.raises(sl.Cancelled):
        sl.detect(planted[0], HICS, seed=1, out=tmp_path / "scores.zarr", progress=cancel_midway, **SAMPLED)
    assert [path.name for path in tmp_path.iterdir()] == ["scores.zarr"]
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").score, in_memory.scores)
