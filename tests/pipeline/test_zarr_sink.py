"""Workers write the store of `out=`, and the client receives only summaries."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.io.writers.dataset_encoding import write_dataset
from subspace_lab.pipeline import top_rows, zarr_sink
from tests.support.file_access import hide_directory, read_all_files, record_result_sizes

pytestmark = pytest.mark.slow

ROW_COUNT = 30_000
OPTIONS = {"method": "fullspace", "reference_rows": 200, "share": 0.01}
VALUES = np.random.default_rng(0).standard_normal((ROW_COUNT, 2))
VALUES[::97] = np.nan
LAZY_VALUES = da.from_array(VALUES, (4321, -1))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(zarr_sink, "_CHUNK_ROWS", 7000)


@pytest.fixture(scope="module")
def expected():
    return sl.detect(VALUES, client=False, **OPTIONS)


def assert_store_matches(store, result, expected):
    stored = xr.load_dataset(store)
    np.testing.assert_array_equal(stored["score"], expected.scores)
    np.testing.assert_array_equal(stored["flag"], expected.flags)
    np.testing.assert_array_equal(stored["best_subspace"], expected._data.row_best)
    assert stored["flag"].dtype == bool and stored.attrs["threshold"] == expected.threshold
    np.testing.assert_array_equal(result.scores, expected.scores)
    np.testing.assert_array_equal(result._data.top_rows.positions, expected._data.top_rows.positions)
    np.testing.assert_array_equal(result._data.top_rows.values, expected._data.top_rows.values)


@pytest.mark.parametrize("hidden_count", [0, 1, 2])
def test_out_matches_in_memory_whichever_workers_see_the_store(hidden_count, expected, two_processes, tmp_path):
    for worker in list(two_processes.nthreads())[:hidden_count]:
        two_processes.run(hide_directory, tmp_path, workers=[worker])
    result = sl.detect(LAZY_VALUES, client=two_processes, out=tmp_path / "scores.zarr", **OPTIONS)
    assert_store_matches(tmp_path / "scores.zarr", result, expected)
    assert [path.name for path in tmp_path.iterdir()] == ["scores.zarr"]
    result.save(tmp_path / "run.nc")
    np.testing.assert_array_equal(sl.load(tmp_path / "run.nc").scores, expected.scores)


@pytest.mark.parametrize("name", ["in.zarr", "in.nc"])
def test_detect_names_input_that_workers_cannot_find(name, two_processes, tmp_path):
    dataset = xr.Dataset({"values": (("row", "column"), VALUES)})
    write_dataset(dataset, tmp_path / name)
    with xr.open_dataset(tmp_path / name, chunks={}) as data:
        moved_path = tmp_path / "elsewhere"

        def move_input(progress):  # once the client has opened it
            if progress.stage == "reading" and not moved_path.exists():
                (tmp_path / name).rename(moved_path)

        with pytest.raises(sl.ClusterError, match=f"cannot find a file .*{name}"):
            sl.detect(data, client=two_processes, out=tmp_path / "scores.zarr", progress=move_input, **OPTIONS)
    assert list(tmp_path.iterdir()) == [moved_path]


def test_out_sends_client_no_more_bytes_for_more_rows(two_processes, monkeypatch, tmp_path):
    monkeypatch.setattr(zarr_sink, "_CHUNK_ROWS", 2**20)
    result_sizes, received_bytes = record_result_sizes(monkeypatch), []
    for row_count in (100_000, 600_000):
        values = da.random.default_rng(0).random((row_count, 2), chunks=(row_count // 4, 2))
        sl.detect(values, "fullspace", reference_rows=30, client=two_processes, out=tmp_path / "scores.zarr")
        received_bytes.append(sum(result_sizes))
        result_sizes.clear()
    assert received_bytes[1] - received_bytes[0] < 100_000  # the further scores take 6,000,000 bytes


def test_out_matches_in_memory_for_a_time_series(two_processes, tmp_path):
    steps = np.arange(6000)
    noise = 0.1 * np.random.default_rng(0).standard_normal((3, len(steps)))
    signals = np.sin(steps / 40) + noise
    signals[1, 3000:3100] = 0.25
    times = np.datetime64("2024-01-01", "s") + steps * np.timedelta64(60, "s")
    data = xr.Dataset({name: ("time", values) for name, values in zip("abc", signals, strict=True)}, {"time": times})
    expected = sl.detect(data, client=False, reference_rows=1000)
    assert expected.flags[3010:3090].all()
    result = sl.detect(data.chunk(time=1700), client=two_processes, reference_rows=1000, out=tmp_path / "scores.zarr")
    assert_store_matches(tmp_path / "scores.zarr", result, expected)


def test_out_ignores_duplicate_and_late_tasks(expected, monkeypatch, tmp_path):
    stream, calls = Executor.stream, []

    def stream_twice(executor, stage, function, tasks, *arguments, **keywords):
        if stage in ("scoring rows", "writing scores"):
            calls.append((stage, function, tasks))
            list(stream(executor, stage, function, tasks, is_checkpointed=False))
        return stream(executor, stage, function, tasks, *arguments, **keywords)

    monkeypatch.setattr(Executor, "stream", stream_twice)
    result = sl.detect(LAZY_VALUES, client=False, out=tmp_path / "scores.zarr", **OPTIONS)
    monkeypatch.undo()
    assert_store_matches(tmp_path / "scores.zarr", result, expected)
    published_files = read_all_files(tmp_path)
    assert len(calls) == 2
    with Executor(False) as executor:
        for call in calls:
            list(executor.stream(*call))
    assert read_all_files(tmp_path) == published_files
    assert [path.name for path in tmp_path.iterdir()] == ["scores.zarr"]


@pytest.mark.parametrize("stage", ["scoring rows", "choosing the threshold", "writing scores"])
def test_out_keeps_earlier_store_if_cancelled_on_cluster(stage, two_processes, tmp_path):
    def cancel_midway(progress):
        if progress.stage == stage and progress.done and progress.state == "running":
            raise sl.Cancelled

    sl.detect(VALUES[:100], "fullspace", client=False, out=tmp_path / "scores.zarr")
    earlier_files = read_all_files(tmp_path)
    with pytest.raises(sl.Cancelled):
        sl.detect(LAZY_VALUES, client=two_processes, out=tmp_path / "scores.zarr", progress=cancel_midway, **OPTIONS)
    assert read_all_files(tmp_path) == earlier_files
    assert [path.name for path in tmp_path.iterdir()] == ["scores.zarr"]


@pytest.mark.parametrize("first_out", [None, "first.zarr"])
def test_out_scores_only_missing_and_corrupt_parts_of_checkpoint(first_out, expected, tmp_path):
    checkpoint, totals = tmp_path / "checkpoint", {}
    sl.detect(LAZY_VALUES, client=False, checkpoint=checkpoint, out=first_out and tmp_path / first_out, **OPTIONS)
    part_directory = max(checkpoint.glob("*/0*"))
    (part_directory / "0.zip").unlink()
    (part_directory / "1.zip").write_bytes((part_directory / "1.zip").read_bytes()[:-500])
    result = sl.detect(
        LAZY_VALUES,
        client=False,
        checkpoint=checkpoint,
        out=tmp_path / "scores.zarr",
        progress=lambda progress: totals.update({progress.stage: progress.total}),
        **OPTIONS,
    )
    assert_store_matches(tmp_path / "scores.zarr", result, expected)
    assert totals["scoring rows"] == 2 * 4321


@pytest.mark.parametrize("kind", ["burst", "ties"])
def test_out_finds_top_rows_of_block_above_its_quota(kind, monkeypatch, tmp_path):
    monkeypatch.setattr(top_rows, "TOP_ROW_COUNT", 2000)
    values = np.nan_to_num(VALUES)
    values[9000:12_000] = values[9000:12_000] * 50 if kind == "burst" else 50
    stages = set()
    result = sl.detect(
        da.from_array(values, (3000, -1)),
        "fullspace",
        model=sl.LOF(k=40),
        reference_rows=100,
        client=False,
        out=tmp_path / "scores.zarr",
        progress=lambda progress: stages.add(progress.stage),
    )
    order = np.argsort(-np.asarray(result.row_scores), kind="stable")[:2000]
    assert "ranking rows" in stages
    np.testing.assert_array_equal(result._data.top_rows.positions, order)
    np.testing.assert_array_equal(result._data.top_rows.values, values[order])


def test_score_refuses_an_array_without_rows_and_writes_nothing(expected, tmp_path):
    with pytest.raises(sl.InputError, match="no rows"):
        expected.score(VALUES[:0], client=False, out=tmp_path / "scores.zarr")
    assert not list(tmp_path.iterdir())
