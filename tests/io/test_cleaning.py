"""Replacing cells in each kind of input, and writing the result."""

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from subspace_lab.data import blocks
from subspace_lab.data.table import is_lazy
from subspace_lab.errors import InputError
from subspace_lab.io.cleaning import replace_cells, write_cleaned
from subspace_lab.io.loading import load_table

ROW_COUNT = 12
FRAME = pd.DataFrame(
    {
        "name": [f"bird {index}" for index in range(ROW_COUNT)],
        "species": ["Gentoo", "Adelie"] * 6,
        "mass": [-9999, *np.arange(1, ROW_COUNT) ** 2 + 0.5],
        "eggs": np.array([3, 1, 2] * 4, np.int16),
    }
)
NEW_CELLS = {(2, "species"): 0, (3, "mass"): 7.25, (4, "eggs"): 4.6}
EXTENSIONS = [".csv", ".tsv", ".xlsx", ".parquet", ".nc", ".zarr"]


def clean(data, new_cells, fill, **load_options):
    table = load_table(data, **{"categories": "auto"} | load_options)
    cell_mask, replacements = np.zeros(table.values.shape, bool), np.full(table.values.shape, 1.0)
    for (row_index, name), value in new_cells.items():
        cell_mask[row_index, table.columns.index(name)] = True
        replacements[row_index, table.columns.index(name)] = value
    if is_lazy(table.values):
        cell_mask, replacements = (da.from_array(array, table.values.chunks) for array in (cell_mask, replacements))
    return replace_cells(data, table, cell_mask, replacements if fill else None)


def list_cells(column):
    return [None if pd.isna(value) else value for value in column]


def assert_cleaned(frame, fill):
    expected = {name: column.tolist() for name, column in FRAME.items()}
    expected["species"][2], expected["mass"][3], expected["eggs"][4] = ("Adelie", 7.25, 5) if fill else (None,) * 3
    assert {name: list_cells(column) for name, column in frame.items()} == expected


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize(
    "dtypes",
    [
        {},
        {"species": "category", "mass": "float32"},
        {"species": object, "mass": "Float64", "eggs": "UInt8"},
        {"species": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())), "eggs": "int64[pyarrow]"},
    ],
)
def test_replace_cells_keeps_the_rest_of_a_frame(dtypes, fill):
    frame = FRAME.astype(dtypes).set_axis([5, 5, *range(10)])
    frame.attrs["source"] = "survey"
    original = frame.copy()
    cleaned = clean(frame, NEW_CELLS, fill)
    assert_cleaned(cleaned, fill)
    nullable_dtypes = {} if fill or "eggs" in dtypes else {"eggs": pd.Int16Dtype()}
    assert dict(cleaned.dtypes) == dict(frame.dtypes) | nullable_dtypes
    assert cleaned.index.equals(frame.index) and cleaned.attrs == frame.attrs
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("fill", [False, True])
def test_replace_cells_keeps_the_schema_of_an_arrow_table(fill):
    data = pa.table(FRAME.astype({"species": "category"}))
    cleaned = clean(data, NEW_CELLS, fill)
    assert cleaned.schema == data.schema
    assert_cleaned(cleaned.to_pandas(), fill)


def test_replace_cells_handles_special_columns():
    frame = pd.DataFrame(
        {
            "share": ["1,5 %", "2,25 %", "7 %"],
            "wait": pd.to_timedelta([5, 1, 3], "s").as_unit("ms"),
            "is_open": [True, False, True],
            "code": [700, 20, 20],
            "x": [1.5, 2.5, 0.5],
            "y": [4.5, 5.5, 0.5],
        }
    ).rename(columns={"y": "x"})
    new_cells = {(0, "share"): 3.5, (0, "wait"): 2.5, (0, "is_open"): 0.2, (1, "code"): 1, (0, "x (2)"): np.nan}
    cleaned = clean(frame, new_cells, True, categories=["code"])
    assert list_cells(cleaned.iloc[0]) == [3.5, pd.Timedelta(2.5, "s"), False, 700, 1.5, None]
    assert list_cells(cleaned.iloc[1]) == [2.25, pd.Timedelta(1, "s"), False, 700, 2.5, 5.5]
    assert list_cells(clean(frame, new_cells, False, categories=["code"]).iloc[0]) == [None] * 3 + [700, 1.5, None]


def test_replace_cells_returns_a_series():
    cleaned = clean(FRAME.mass.rename(None), {(3, 0): 0}, False)
    pd.testing.assert_series_equal(cleaned, FRAME.mass.mask(FRAME.index == 3).rename(None))


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("is_masked", [False, True])
def test_replace_cells_keeps_the_type_of_an_array(is_masked, is_chunked, fill):
    values = np.arange(36).reshape(12, 3)
    array = np.ma.masked_equal(values, 35) if is_masked else values
    data = da.from_array(array, (5, 2), asarray=False) if is_chunked else array
    cleaned = clean(data, {(1, 2): 8.7, (6, 1): 0}, fill, columns=[2, 1], categories=[1])
    assert is_lazy(cleaned) == is_chunked
    cleaned = cleaned.compute() if is_chunked else cleaned
    assert np.ma.isMaskedArray(cleaned) == is_masked
    assert (cleaned.dtype == values.dtype) == (is_masked or (fill and not is_chunked))
    expected = np.ma.filled(array.astype(float), np.nan)
    expected[[1, 6], [2, 1]] = (9, 1) if fill else np.nan
    np.testing.assert_array_equal(np.ma.filled(cleaned.astype(float), np.nan), expected)
    np.testing.assert_array_equal(values.ravel(), range(36))


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_replace_cells_finds_the_cells_of_a_dataset(is_chunked, fill):
    rng = np.random.default_rng(0)
    dataset = xr.Dataset(
        {
            "wind": (("height", "site", "time"), rng.normal(size=(2, 3, 4)), {"units": "m/s"}),
            "rain": (("time", "site"), rng.normal(size=(4, 3))),
            "sky": (("time", "site"), np.array(["clear", "fog"] * 6).reshape(4, 3)),
            "altitude": ("site", [5.0, 9.0, 1.0]),
        },
        {"height": [10, 80]},
        {"title": "mast"},
    )
    expected, original = dataset.copy(deep=True), dataset.copy(deep=True)
    expected.wind[1, 2, 1], expected.sky[0, 0], expected.altitude[1] = (7.5, "fog", 2) if fill else (np.nan, "", np.nan)
    data = dataset.chunk(time=3) if is_chunked else dataset
    new_cells = {(5, "wind[height=80]"): 7.5, (0, "sky"): 1, (4, "altitude"): 2}
    columns = ["sky", "wind[height=80]", "rain", "altitude"]
    cleaned = clean(data, new_cells, fill, sample_dims=["time", "site"], columns=columns)
    assert is_lazy(cleaned.wind.data) == is_lazy(cleaned.sky.data) == is_chunked
    xr.testing.assert_identical(cleaned.compute(), expected)
    xr.testing.assert_identical(dataset, original)


def test_replace_cells_returns_a_data_array():
    array = xr.DataArray(np.arange(8.0).reshape(2, 4) ** 2, {"band": ["red", "blue"]}, ("band", "time"), attrs={"a": 1})
    expected = array.copy()
    expected[1, 2] = np.nan
    xr.testing.assert_identical(clean(array, {(2, "blue"): 0}, False), expected)


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_write_cleaned_and_replace_cells_round_trip_each_format(extension, fill, tmp_path):
    input_path, output_path = tmp_path / f"input{extension}", tmp_path / f"output{extension}"
    write_cleaned(FRAME, input_path)
    write_cleaned(clean(input_path, NEW_CELLS, fill), output_path, [input_path])
    if extension in (".nc", ".zarr"):
        with xr.open_dataset(output_path) as dataset:
            frame = dataset.to_dataframe().replace("", None)
    elif extension in (".csv", ".tsv"):
        frame = pd.read_csv(output_path, sep="," if extension == ".csv" else "\t")
    else:
        frame = (
            pd.read_parquet(output_path) if extension == ".parquet" else pd.read_excel(output_path, engine="openpyxl")
        )
    assert_cleaned(frame, fill)


def test_replace_cells_types_all_columns_of_a_text_file(tmp_path):
    path = tmp_path / "log.txt"
    path.write_text("day|zip|ok|temp|rain\n01.02.2024|01067|true|1,5|3\n02.02.2024|20095|false|2,5|4\n")
    cleaned = clean(path, {(0, "temp"): 0}, False, columns=["temp"], reading={"sep": "|", "dayfirst": True})
    assert list_cells(cleaned.iloc[0]) == [pd.Timestamp("2024-02-01"), "01067", True, None, 3]
    assert (cleaned.ok.dtype, cleaned.rain.dtype) == ("boolean", "Int64")


def test_replace_cells_keeps_a_large_packed_file_lazy_and_packed(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "SMALL_BYTES", 0)
    dataset = xr.Dataset({"temp": ("time", np.arange(12) / 2, {"units": "K"}), "count": ("time", [3, 1, 2] * 4)})
    packing = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}
    dataset.to_netcdf(tmp_path / "input.nc", encoding={"temp": packing})
    cleaned = clean(tmp_path / "input.nc", {(1, "temp"): 0, (2, "count"): 0}, False)
    assert is_lazy(cleaned.temp.data)
    write_cleaned(cleaned, tmp_path / "output.nc")
    with xr.open_dataset(tmp_path / "output.nc", mask_and_scale=False) as stored:
        assert stored.temp.values.tolist() == [0, -99, *range(2, 12)]
        assert stored.temp.units == "K"
        np.testing.assert_array_equal(stored["count"][:4], [3, 1, np.nan, 3])


def test_write_cleaned_spreads_an_extra_dimension_over_columns(tmp_path):
    variables = {"a": ("time", [1, 2]), "b": ("time", [3, 4]), "wind": (("height", "time"), [[5, 6], [7, 8]])}
    write_cleaned(xr.Dataset(variables, {"time": [10, 20], "height": [2, 80]}), tmp_path / "output.csv")
    expected = {"time": 10, "a": 1, "b": 3, "wind[height=2]": 5, "wind[height=80]": 7}
    assert pd.read_csv(tmp_path / "output.csv").iloc[0].to_dict() == expected


def test_write_cleaned_keeps_labels_and_escapes_formulas(tmp_path):
    write_cleaned(FRAME.assign(species="=1+1").set_index("name"), tmp_path / "output.csv")
    assert pd.read_csv(tmp_path / "output.csv").iloc[0].tolist() == ["bird 0", "'=1+1", -9999, 3]


def test_write_cleaned_refuses_to_replace_the_input(tmp_path):
    path = tmp_path / "input.csv"
    path.write_text("original")
    with pytest.raises(InputError, match="would replace the input"):
        write_cleaned(FRAME, path, [path])
    assert path.read_text() == "original"


def test_write_cleaned_writes_uneven_chunks_on_different_dimensions_to_zarr(tmp_path):
    variables = {"rain": ("time", np.arange(6.0)), "wind": (("time", "height"), np.arange(12.0).reshape(6, 2))}
    dataset = xr.Dataset(variables, {"latitude": ("time", np.arange(6.0))}).chunk(time=(1, 3, 2))
    write_cleaned(dataset, tmp_path / "output.zarr")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "output.zarr"), dataset.compute())
