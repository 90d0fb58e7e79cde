"""Results that the release of format 1 saved must keep loading."""

import json
import tarfile
from pathlib import Path

import netCDF4
import numpy as np
import pytest

import subspace_lab as sl
from tests.data.saved_results.write_fixtures import make_table

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "data" / "saved_results" / "format_1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def assert_matches_release(result, expected):
    np.testing.assert_array_equal(result.scores, expected["scores"])
    assert np.flatnonzero(result.flags).tolist() == expected["flagged_rows"]
    assert result.threshold == expected["threshold"]
    assert result.top(5).index.tolist() == expected["top_labels"]
    assert list(map(list, result.top(5)["attributes"])) == expected["top_attributes"]
    assert list(map(list, result.subspaces["attributes"])) == expected["subspaces"]
    assert list(result.columns) == expected["columns"]
    assert result.ignored == expected["ignored"]
    assert [note for note in result.notes if "scoring version" not in note] == expected["notes"]


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
@pytest.mark.parametrize("name", EXPECTED)
def test_load_reads_format_1(name, extension, tmp_path):
    path = FIXTURE_DIRECTORY / f"{name}.nc"
    if extension == ".zarr":
        with tarfile.open(FIXTURE_DIRECTORY / f"{name}.zarr.tar.xz") as archive:
            archive.extractall(tmp_path)
        path = tmp_path / f"{name}.zarr"
    result = sl.load(path)
    assert_matches_release(result, EXPECTED[name])
    assert not result._data.has_custom_threshold
    assert result._data.fitted_state.scoring_version == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_result_scores_new_rows_and_saves_as_format_2(name, tmp_path):
    sl.load(FIXTURE_DIRECTORY / f"{name}.nc").save(tmp_path / "run.nc")
    with netCDF4.Dataset(tmp_path / "run.nc") as file:
        assert file.format_version == 2
    result = sl.load(tmp_path / "run.nc")
    assert_matches_release(result, EXPECTED[name])
    new_scores = result.score(make_table()[10:20])
    assert new_scores.shape == (10,)
    assert np.isfinite(new_scores).all()


def test_migration_recognises_custom_threshold(tmp_path):
    path = (FIXTURE_DIRECTORY / "hics.nc").copy(tmp_path / "run.nc")
    with netCDF4.Dataset(path, "a") as file:
        file["detector"].settings = json.dumps(json.loads(file["detector"].settings) | {"threshold": 1.25})
    assert sl.load(path)._data.has_custom_threshold
