"""An interrupted run resumes, and no checkpoint can change a result."""

import errno
import os
import shutil

import dask.array as da
import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

import subspace_lab as sl
from subspace_lab.execution.executor import Executor
from subspace_lab.execution.thread_backend import ThreadBackend

HICS = sl.HiCS(iterations=20, cutoff=20, top=8)
SAMPLE_OPTIONS = {"search_rows": 300, "reference_rows": 300, "client": False}


@pytest.fixture(scope="module")
def values():
    return sl.planted(3000, 8).drop(columns="outlier").to_numpy()


@pytest.fixture
def submitted_stages(monkeypatch):
    """The stage of each task that is submitted."""
    stages, original_submit = [], ThreadBackend.submit_calls

    def record_and_submit(self, stage, calls):
        stages.extend([stage] * len(calls))
        return original_submit(self, stage, calls)

    monkeypatch.setattr(ThreadBackend, "submit_calls", record_and_submit)
    return stages


@pytest.mark.parametrize("method", sorted(sl.methods()))
@pytest.mark.slow
def test_checkpoint_resumes_every_method_without_running_tasks(method, values, submitted_stages, tmp_path):
    first_result = sl.detect(values[:500, :4], method, checkpoint=tmp_path, **SAMPLE_OPTIONS)
    assert submitted_stages
    submitted_stages.clear()
    resumed_result = sl.detect(values[:500, :4], method, checkpoint=tmp_path, **SAMPLE_OPTIONS)
    assert submitted_stages == []
    np.testing.assert_array_equal(resumed_result.scores, first_result.scores)
    assert resumed_result.subspaces.equals(first_result.subspaces) and resumed_result.notes == first_result.notes


@pytest.mark.slow
def test_checkpoint_resumes_each_interrupted_stage_with_identical_scores(values, submitted_stages, tmp_path):
    lazy_values = da.from_array(values, (500, 3))
    expected_result = sl.detect(lazy_values, HICS, **SAMPLE_OPTIONS)
    all_stages = submitted_stages.copy()
    for stage in list(dict.fromkeys(all_stages))[1:]:

        def interrupt_stage(progress, stage=stage):
            if progress.stage == stage and progress.done and progress.state == "running":
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            sl.detect(lazy_values, HICS, checkpoint=tmp_path / stage, progress=interrupt_stage, **SAMPLE_OPTIONS)
        submitted_stages.clear()
        resumed_result = sl.detect(lazy_values, HICS, checkpoint=tmp_path / stage, **SAMPLE_OPTIONS)
        assert submitted_stages.count(stage) < all_stages.count(stage)
        np.testing.assert_array_equal(resumed_result.scores, expected_result.scores)
        assert resumed_result.top(20).equals(expected_result.top(20))


@pytest.mark.parametrize(
    ("changed_options", "setting_name"),
    [
        ({"seed": 1}, "seed"),
        ({"method": sl.HiCS(iterations=21, cutoff=20, top=8)}, "method"),
        ({"model": sl.DB()}, "model"),
        ({"columns": [0, 1, 2]}, "data or chunks"),
        ({"reference_rows": 301}, "reference_rows"),
        ({"scale": None}, "scale"),
    ],
)
def test_checkpoint_rejects_different_settings(changed_options, setting_name, values, tmp_path):
    base_options = {"method": HICS, "checkpoint": tmp_path} | SAMPLE_OPTIONS
    sl.detect(values, **base_options)
    with pytest.raises(sl.InputError, match=f"another run: it differs in {setting_name}\\."):
        sl.detect(values, **base_options | changed_options)
    expected_result = sl.detect(values, **base_options | changed_options | {"checkpoint": tmp_path / "other"})
    shutil.rmtree(tmp_path / "subspace-lab-checkpoint")  # both remedies of the message work
    np.testing.assert_array_equal(sl.detect(values, **base_options | changed_options).scores, expected_result.scores)


def test_checkpoint_detects_changed_value_outside_sample(tmp_path):
    values = np.random.default_rng(0).random((25_000, 2))
    result = sl.detect(values, "fullspace", checkpoint=tmp_path, **SAMPLE_OPTIONS)
    values[np.setdiff1d(np.arange(25_000), result._data.fitted_state.sample.positions)[0], 1] = 0.5
    with pytest.raises(sl.InputError, match="differs in data"):
        sl.detect(values, "fullspace", checkpoint=tmp_path, **SAMPLE_OPTIONS)


def test_checkpoint_distinguishes_detectors_with_equal_repr(tmp_path):
    weights = np.ones((2, 2000))
    weights[1, 1000] = 2
    first_detector, second_detector = (LocalOutlierFactor(metric_params={"w": weight_row}) for weight_row in weights)
    assert repr(first_detector) == repr(second_detector)
    table = np.random.default_rng(0).random((30, 2000))
    sl.detect(table, "fullspace", model=first_detector, checkpoint=tmp_path, client=False)
    with pytest.raises(sl.InputError, match="differs in model"):
        sl.detect(table, "fullspace", model=second_detector, checkpoint=tmp_path, client=False)


@pytest.mark.parametrize("corruption", ["emptied", "cut", "flipped"])
@pytest.mark.slow
def test_checkpoint_recomputes_corrupt_files(corruption, values, tmp_path):
    expected_result = sl.detect(values, HICS, checkpoint=tmp_path, **SAMPLE_OPTIONS)
    rng = np.random.default_rng(0)
    for _ in range(10 if corruption == "flipped" else 1):
        for path in tmp_path.rglob("*.zip" if corruption == "flipped" else "*.*"):
            file_bytes = bytearray(path.read_bytes())
            file_bytes[rng.integers(len(file_bytes))] ^= 0xFF * (corruption == "flipped")
            path.write_bytes(file_bytes[: {"emptied": 0, "cut": len(file_bytes) // 2, "flipped": None}[corruption]])
        np.testing.assert_array_equal(
            sl.detect(values, HICS, checkpoint=tmp_path, **SAMPLE_OPTIONS).scores, expected_result.scores
        )


def test_checkpoint_restores_result_types(tmp_path):
    value = (np.float32(1.5), [1, None, "text", float("inf")], {(1, 2): np.arange(3, dtype="i2")}, np.array("form"))
    for function in (lambda: value, None):
        with Executor(False) as executor:
            executor.resume_from(tmp_path, {})
            assert repr(*executor.stream("making", function, [()])) == repr(value)


def test_checkpoint_rejects_unwritable_directory_before_reading_data(values, submitted_stages, tmp_path):
    (tmp_path / "file").write_text("mine")
    for checkpoint in (tmp_path / "file", True):
        with pytest.raises(sl.InputError, match="checkpoint"):
            sl.detect(da.from_array(values), HICS, checkpoint=checkpoint, **SAMPLE_OPTIONS)
    assert submitted_stages == [] and (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EDQUOT])
def test_checkpoint_on_full_disk_raises_disk_full_error_and_resumes(error_number, values, submitted_stages, tmp_path):
    expected_result = sl.detect(values, HICS, **SAMPLE_OPTIONS)
    full_task_count = len(submitted_stages)
    original_save = np.save

    def save_until_full(*arguments, **keywords):
        if len(list(tmp_path.rglob("[0-9]*.zip"))) >= 3:
            raise OSError(error_number, os.strerror(error_number))
        original_save(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(sl.DiskFullError, match="checkpoint") as error_info:
        patch.setattr(np, "save", save_until_full)
        sl.detect(values, HICS, checkpoint=tmp_path, **SAMPLE_OPTIONS)
    assert "\n" not in str(error_info.value)
    assert not list(tmp_path.rglob(".*"))  # no partial file occupies the disk
    submitted_stages.clear()
    resumed_result = sl.detect(values, HICS, checkpoint=tmp_path, **SAMPLE_OPTIONS)
    np.testing.assert_array_equal(resumed_result.scores, expected_result.scores)
    assert len(submitted_stages) == full_task_count - 3
