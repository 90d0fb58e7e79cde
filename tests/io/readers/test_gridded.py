"""What a NetCDF file or a Zarr store declares. The netCDF4 library's own masking is the reference."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import subspace_lab as sl
from subspace_lab.io.loading import load_table
from subspace_lab.io.readers.netcdf_classic import is_truncated

from ..storage_modes import select_storage_mode  # noqa: F401

CLASSIC_FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def write_variable(path, dtype, stored_values, size=None, **attrs):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("obs", size or len(stored_values))
        variable = file.createVariable("v", dtype, "obs")
        variable[: len(stored_values)] = stored_values
        variable.setncatts(attrs)


def assert_matches_netcdf4(path, missing_count):
    with netCDF4.Dataset(path) as file:
        expected = file["v"][:].astype(float).filled(np.nan)
    assert np.isnan(expected).sum() == missing_count
    assert_allclose(np.asarray(load_table(path).values)[:, 0], expected, rtol=1e-6)
    for options in ({}, {"decode_cf": False}):
        with xr.open_dataset(path, **options) as dataset:
            assert_allclose(np.asarray(load_table(dataset).values)[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_load_table_masks_default_fill_values(dtype, tmp_path):
    write_variable(tmp_path / "a.nc", dtype, [3, 0, 7], size=5)
    assert_matches_netcdf4(tmp_path / "a.nc", 2)


@pytest.mark.parametrize(
    ("dtype", "attrs", "expected_last"),
    [("i1", {}, np.nan), ("u1", {}, np.nan), ("u1", {"valid_range": [0, 255]}, 255)],
)
def test_load_table_masks_default_fill_bytes_unless_declared_valid(dtype, attrs, expected_last, tmp_path):
    write_variable(tmp_path / "a.nc", dtype, [3, 0], size=3, **attrs)
    assert_array_equal(load_table(tmp_path / "a.nc").values[:, 0], [3, 0, expected_last])


@pytest.mark.parametrize("float_type", [np.float32, np.float64])
def test_load_table_masks_packed_default_fill_values(float_type, is_large, tmp_path):
    packing = {"scale_factor": float_type(0.01), "add_offset": float_type(273.15)}
    write_variable(tmp_path / "a.nc", "i2", [-32766, 0, 700], size=5, **packing)
    assert_matches_netcdf4(tmp_path / "a.nc", 2)


@pytest.mark.parametrize(
    ("attrs", "missing_count"),
    [
        ({"valid_range": np.int16([0, 100])}, 3),
        ({"valid_range": np.int16([0, 100]), "scale_factor": np.float32(0.1)}, 3),
        ({"valid_min": np.int16(0), "scale_factor": -0.1, "add_offset": 3.3}, 1),
        ({"valid_max": np.int16(100)}, 2),
        ({"valid_range": np.int16([0, -6]), "_Unsigned": "true"}, 1),
    ],
)
def test_load_table_masks_values_outside_the_valid_range(attrs, missing_count, is_large, tmp_path):
    write_variable(tmp_path / "a.nc", "i2", [-1, 0, 50, 100, 101, 254], **attrs)
    assert_matches_netcdf4(tmp_path / "a.nc", missing_count)
    assert "valid range" in load_table(tmp_path / "a.nc").notes[0]


def test_load_table_reads_a_float_range_of_packed_values_in_decoded_units(tmp_path):
    write_variable(tmp_path / "a.nc", "i2", [0, 5000, 9000], scale_factor=0.01, add_offset=250.0, valid_max=330.0)
    assert_allclose(load_table(tmp_path / "a.nc").values[:, 0], [250, 300, np.nan])


def test_load_table_does_not_apply_a_range_to_converted_values_and_its_remedy_works(tmp_path):
    write_variable(tmp_path / "a.nc", "f8", [280, 290, 999], valid_range=[200.0, 330.0])
    with xr.set_options(keep_attrs=True):
        celsius = xr.load_dataset(tmp_path / "a.nc") - 273
    table = load_table(celsius)
    assert table.values[:, 0].tolist() == [7, 17, 726]
    assert "Dataset.where" in table.notes[0]
    assert_array_equal(load_table(celsius.where(celsius < 57)).values[:, 0], [7, 17, np.nan])


def test_load_table_reads_unwritten_times_as_missing(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("time", 3)
        file.createVariable("time", "f8", "time")[:2] = [0, 1]
        file["time"].units = "days since 2024-01-01"
        file.createVariable("v", "f4", "time")[:] = [1, 2, 3]
    assert (
        load_table(tmp_path / "a.nc")
        .layout.get_index("time")
        .equals(pd.DatetimeIndex(["2024-01-01", "2024-01-02", None]))
    )


def test_load_table_keeps_long_identifiers_that_have_a_fill_value(tmp_path):
    identifiers = 1_700_000_000_000_000_001 + 2 * np.arange(4)
    dataset = xr.Dataset({"order_id": ("obs", identifiers), "v": ("obs", [1.0, 5, 2, 3])})
    dataset.to_netcdf(tmp_path / "a.nc", encoding={"order_id": {"_FillValue": -1}})
    assert load_table(tmp_path / "a.nc", label="order_id").layout.get_index("order_id").tolist() == identifiers.tolist()


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("fill_value", "expected_last"), [(0, 0), (-1, np.nan)])
def test_load_table_masks_zarr_fill_values_except_zero(zarr_format, fill_value, expected_last, is_large, tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=zarr_format)
    dims = {"dimension_names": ["obs"]} if zarr_format == 3 else {"attributes": {"_ARRAY_DIMENSIONS": ["obs"]}}
    group.create_array("rain", shape=(4,), chunks=(1,), dtype="i4", fill_value=fill_value, **dims)[:3] = [4, 0, 2]
    assert_array_equal(np.asarray(load_table(tmp_path / "a.zarr").values)[:, 0], [4, 0, 2, expected_last])


def test_load_table_reads_a_plain_zarr_array(tmp_path):
    values = np.random.default_rng(0).random((6, 3))
    zarr.save_array(tmp_path / "a.zarr", values)
    assert_array_equal(load_table(tmp_path / "a.zarr").values, values)


@pytest.mark.parametrize("file_format", CLASSIC_FORMATS)
@pytest.mark.parametrize("dtypes", [["i2"], ["i1", "i2", "f8"]])
@pytest.mark.parametrize("size", [6, None], ids=["fixed", "unlimited"])
def test_is_truncated_detects_every_shorter_file(file_format, dtypes, size, tmp_path):
    path = tmp_path / "a.nc"
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.setncatts(dict.fromkeys(["mode", "variables", "dimensions"], "text"))  # these break SciPy's reader
        file.createDimension("obs", size)
        for dtype in dtypes:
            file.createVariable(dtype, dtype, "obs")[:] = [3, 1, 4, 1, 5, 9]
            file[dtype].valid_min = np.dtype(dtype).type(0)
    assert load_table(path).columns == tuple(dtypes)
    content = path.read_bytes()
    for byte_count in (4, 30, 100, len(content) - 4):
        path.write_bytes(content[:byte_count])
        assert is_truncated(path)
    with pytest.raises(sl.InputError, match="cut off"):
        load_table(path)


@pytest.mark.slow
def test_detect_masks_zarr_zeros_as_its_note_advises(tmp_path):
    dataset = xr.Dataset({"rain": ("obs", np.arange(40.0) % 10), "temp": ("obs", np.sin(np.arange(40)))})
    dataset.to_zarr(tmp_path / "a.zarr", zarr_format=2, consolidated=False, encoding={"rain": {"_FillValue": 0}})
    assert "missing=0" in load_table(tmp_path / "a.zarr").notes[0]
    result = sl.detect(tmp_path / "a.zarr", "fullspace", missing=0, progress=False)
    assert result.rows(range(40))["rain"].isna().sum() == 4
