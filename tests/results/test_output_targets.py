"""What saving, exporting and reporting may replace."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.pipeline.zarr_sink import ZarrSink
from tests.results.support import save_and_load


def write_gridded(dataset, path, **options):
    dataset.to_zarr(path, zarr_format=2, **options) if path.suffix == ".zarr" else dataset.to_netcdf(path, **options)


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_save_and_export_refuse_input_file(grid, tmp_path):
    grid.to_netcdf(tmp_path / "in.nc")
    (tmp_path / "link.nc").symlink_to(tmp_path / "in.nc")
    original_content, result = (tmp_path / "in.nc").read_bytes(), sl.detect(tmp_path / "in.nc", "fullspace")
    for write in (result.save, result.export, save_and_load(result, tmp_path / "run.nc").save):
        for name in ("in.nc", "link.nc"):
            with pytest.raises(sl.InputError, match="replace the input"):
                write(tmp_path / name)
    assert (tmp_path / "in.nc").read_bytes() == original_content


def test_save_refuses_source_of_xarray_object(grid, tmp_path):
    grid.to_netcdf(tmp_path / "in.nc")
    grid.to_zarr(tmp_path / "in.zarr", zarr_format=2)
    for name in ("in.nc", "in.zarr"):
        with xr.open_dataset(tmp_path / name) as opened, pytest.raises(sl.InputError, match="replace the input"):
            sl.detect(opened[["a", "b"]].isel(lat=[0, 1]), "fullspace").save(tmp_path / name)


def test_save_rejects_unusable_targets(result, grid, tmp_path):
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr" / "thesis.txt").write_text("years of work")
    grid.to_zarr(tmp_path / "data.zarr", zarr_format=2)
    for name, message in (
        ("a.pkl", "must end"),
        ("no/a.nc", "no directory"),
        ("notes.zarr", "directory"),
        ("data.zarr", "directory"),
    ):
        with pytest.raises(sl.InputError, match=message):
            result.save(tmp_path / name)
    assert (tmp_path / "notes.zarr" / "thesis.txt").exists()


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
@pytest.mark.parametrize("addition", ["variable", "coordinate", "truth", "group", "inherited attributes"])
def test_save_and_export_keep_user_additions(grid, addition, extension, tmp_path):
    result, path = sl.detect(grid, "fullspace"), tmp_path / f"scores{extension}"
    for write in (result.export, result.export, result.save, result.save):
        write(path)
    name = "truth" if addition == "truth" else "checked"
    user_dataset = xr.Dataset({name: ("lat", np.arange(4))}, attrs=xr.load_dataset(path).attrs)
    write_gridded(
        user_dataset.set_coords(name) if addition == "coordinate" else user_dataset,
        path,
        mode="w" if addition == "inherited attributes" else "a",
        group="mine" if addition == "group" else None,
    )
    original_content = read_all_files(tmp_path)
    for write in (result.save, result.export):
        with pytest.raises(sl.InputError, match="other than an earlier result"):
            write(path)
    assert read_all_files(tmp_path) == original_content


def test_save_and_export_refuse_foreign_netcdf(grid, tmp_path):
    grid.to_netcdf(tmp_path / "in.nc")
    original_content, result = (
        read_all_files(tmp_path),
        sl.detect(xr.load_dataset(tmp_path / "in.nc").to_dataarray().T, "fullspace"),
    )
    for write in (result.save, result.export):
        with pytest.raises(sl.InputError, match="other than an earlier result"):
            write(tmp_path / "in.nc")
    assert read_all_files(tmp_path) == original_content
    (tmp_path / "empty.nc").touch()  # as `tempfile` leaves it
    result.export(tmp_path / "empty.nc")


def test_save_and_export_refuse_store_in_use(frame, tmp_path):
    result = sl.detect(frame, "fullspace", out=tmp_path / "scores.zarr")
    for write in (result.save, result.export, result.with_threshold(2).save):
        with pytest.raises(sl.InputError, match="scores in use"):
            write(tmp_path / "scores.zarr")
    with pytest.raises(sl.InputError, match="scores in use"):
        result.score(frame, out=tmp_path / "scores.zarr")
    assert len(result.top(2)) == 2
    save_and_load(result, tmp_path / "run.nc").save(tmp_path / "scores.zarr")


def test_export_refuses_saved_result_and_foreign_workbook(result, tmp_path):
    result.save(tmp_path / "run.nc")
    for _ in range(2):  # an earlier export may be replaced
        result.export(tmp_path / "book.xlsx")
    with pd.ExcelWriter(tmp_path / "book.xlsx", mode="a", engine="openpyxl") as writer:
        pd.DataFrame({"a": [1]}).to_excel(writer, sheet_name="notes")
    original_content = read_all_files(tmp_path)
    for write, name, message in (
        (result.export, "run.nc", "saved result"),
        (result.export, "book.xlsx", "other sheets"),
        (result.report, "book.xlsx", r"must end in one of \.html"),
    ):
        with pytest.raises(sl.InputError, match=message):
            write(tmp_path / name)
    assert read_all_files(tmp_path) == original_content


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_export_replaces_earlier_export_with_further_variables(result, name, tmp_path):
    result.mark_rows_at([0], "ok", "checked").export(tmp_path / name)
    assert "review_note" in xr.load_dataset(tmp_path / name)
    result.export(tmp_path / name)
    assert "review_note" not in xr.load_dataset(tmp_path / name)


def test_out_keeps_store_private(frame, tmp_path):
    store = sl.detect(frame, "fullspace", out=tmp_path / "scores.zarr")._data.store
    store.chmod(0o700)
    sl.detect(frame, "fullspace", out=store)
    assert store.stat().st_mode & 0o777 == 0o700


def test_out_refuses_earlier_of_two_overlapping_runs(frame, monkeypatch, tmp_path):
    store, later_results = tmp_path / "scores.zarr", []
    write_summary = ZarrSink.write_summary

    def run_again_before_summary(sink, build_dataset):
        monkeypatch.undo()
        later_results.append(sl.detect(frame[::-1], "fullspace", out=store))
        write_summary(sink, build_dataset)

    monkeypatch.setattr(ZarrSink, "write_summary", run_again_before_summary)
    with pytest.raises(sl.InputError, match="Another run"):
        sl.detect(frame, "fullspace", out=store)
    expected = sl.detect(frame[::-1], "fullspace")
    np.testing.assert_array_equal(later_results[0].scores, expected.scores)
    np.testing.assert_array_equal(xr.open_zarr(store)["flag"], expected.flags)
    assert list(tmp_path.iterdir()) == [store]
