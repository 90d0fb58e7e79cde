"""Categories as attributes, from every kind of input."""

import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import subspace_lab as sl
from subspace_lab.data import blocks
from subspace_lab.data.missing_values import find_sentinels
from subspace_lab.data.table import is_lazy
from subspace_lab.errors import InputError
from subspace_lab.io.loading import load_table, load_table_as_fitted

ROW_COUNT = 60
SPECIES = ["Gentoo", "Adelie", "Chinstrap"] * 20
LEVELS = ("Adelie", "Chinstrap", "Gentoo")
FRAME = pd.DataFrame({"species": SPECIES, "mass": np.random.default_rng(0).normal(size=ROW_COUNT).round(4)})


def decode_column(table, name):
    level_indices = np.asarray(table.values)[:, table.columns.index(name)]
    return [None if np.isnan(index) else table.categories[name][int(index)] for index in level_indices]


def load_new_rows(data, fitted):
    return load_table_as_fitted(
        data, fitted.columns, {}, fitted.layout, fitted.ignored, fitted.categories, fitted.periods
    )


def create_input(kind, frame, directory):
    dataset = xr.Dataset({name: ("row", column.to_numpy()) for name, column in frame.items()})
    path = directory / f"data.{kind}"
    match kind:
        case "frame":
            return frame
        case "categorical":
            return frame.astype({"species": "category"})
        case "dictionary" | "arrow_dtype":
            table = pa.table(dict(frame.items()) | {"species": pa.array(frame.species).dictionary_encode()})
            return table if kind == "dictionary" else table.to_pandas(types_mapper=pd.ArrowDtype)
        case "dataset":
            return dataset
        case "chunked":
            return dataset.chunk(row=7)
        case "csv":
            frame.to_csv(path, index=False)
        case "jsonl":
            frame.to_json(path, orient="records", lines=True)
        case "parquet":
            frame.to_parquet(path, row_group_size=7)
        case "nc":
            dataset.to_netcdf(path)
    return path


INPUT_KINDS = [
    "frame",
    "categorical",
    "dictionary",
    "arrow_dtype",
    "dataset",
    "chunked",
    "csv",
    "jsonl",
    "parquet",
    "nc",
]


@pytest.mark.parametrize("kind", INPUT_KINDS)
def test_load_table_encodes_repeated_text(kind, tmp_path):
    species = ["Adelei", " Adelie ", None, *SPECIES[3:]]
    data = create_input(kind, FRAME.assign(species=species), tmp_path)
    table = load_table(data, categories="auto")
    assert table.columns == ("species", "mass")
    assert set(table.categories["species"]) == {"Adelei", *LEVELS}
    assert decode_column(table, "species") == ["Adelei", "Adelie", None, *SPECIES[3:]]
    assert "species" not in table.ignored and "species" not in table.layout.coords
    assert is_lazy(table.values) == (kind == "chunked")
    assert load_table(data).columns == ("mass",)


@pytest.mark.parametrize("kind", INPUT_KINDS)
def test_load_table_loads_categories_alone_in_sorted_order(kind, tmp_path):
    table = load_table(create_input(kind, FRAME[["species"]], tmp_path), categories="auto")
    assert table.categories == {"species": LEVELS}


@pytest.mark.parametrize("kind", INPUT_KINDS)
def test_load_table_as_fitted_keeps_indices_and_appends_unseen_levels(kind, tmp_path):
    new_rows = pd.DataFrame({"species": ["Gentoo", "Aardvark", None, "Adelie"], "mass": [1.5, 2.5, 3.5, 4.5]})
    table = load_new_rows(create_input(kind, new_rows, tmp_path), load_table(FRAME, categories="auto"))
    assert table.categories == {"species": (*LEVELS, "Aardvark")}
    np.testing.assert_array_equal(np.asarray(table.values)[:, 0], [2, 3, np.nan, 0])


def test_load_table_as_fitted_refuses_text_in_a_numeric_attribute():
    with pytest.raises(InputError, match="'mass' must hold numbers"):
        load_new_rows(FRAME.assign(mass="heavy"), load_table(FRAME, categories="auto"))


@pytest.mark.parametrize("kind", ["parquet", "nc"])
def test_load_table_counts_levels_beyond_the_first_rows_of_a_large_file(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "SMALL_BYTES", 0)
    monkeypatch.setattr("subspace_lab.io.readers.parquet.HEAD_ROW_COUNT", 15)
    frame = FRAME.sort_values("species", ascending=False, ignore_index=True)
    table = load_table(create_input(kind, frame, tmp_path), categories="auto")
    assert is_lazy(table.values)
    assert table.categories == {"species": LEVELS}
    assert decode_column(table, "species") == frame.species.tolist()


@pytest.mark.parametrize("names", [["species"], ["species", "mass"]])
def test_load_table_joins_the_categories_of_several_files(names, tmp_path):
    dataset = FRAME[names].rename_axis("time").to_xarray()
    dataset.isel(time=slice(30)).to_netcdf(tmp_path / "1.nc")
    dataset.isel(time=slice(30, None)).to_netcdf(tmp_path / "2.nc")
    assert decode_column(load_table(tmp_path / "*.nc", categories="auto"), "species") == SPECIES


def test_load_table_keeps_the_other_roles_of_text():
    repeated = ["a", "b"] * 30
    frame = FRAME.assign(
        bird=[f"bird {index}" for index in range(ROW_COUNT)],
        last_name=repeated,
        site_id=repeated,
        comment=repeated,
        story=["A long account of the weather on the day on which this bird was weighed, " + text for text in repeated],
        day=["2020-01-01", "2020-01-02"] * 30,
        island=repeated,
        mass_qc=repeated,
        outlier=["no"] * 59 + ["yes"],
        pair=[f"pair {index // 2}" for index in range(ROW_COUNT)],
        country="Antarctica",
    ).assign(**{"class": repeated})
    table = load_table(frame, by="island", categories="auto")
    assert table.columns == ("species", "mass")
    assert table.ignored | {"species": "text"} == load_table(frame, by="island").ignored


def test_load_table_follows_a_declared_order(tmp_path):
    order = ("Gentoo", "Adelie", "Chinstrap")
    frame = FRAME.assign(species=pd.Categorical(SPECIES, ["unused", *order], ordered=True))[::-1]
    frame.to_parquet(tmp_path / "data.parquet")
    header = "@relation r\n@attribute species {Gentoo, 'Adelie',Chinstrap}\n@attribute mass real\n@data\n"
    (tmp_path / "data.arff").write_text(header + frame.to_csv(index=False, header=False))
    with netCDF4.Dataset(tmp_path / "data.nc", "w") as file:
        file.createDimension("row", ROW_COUNT)
        enum_type = file.createEnumType("u1", "kind", dict(zip(order, (1, 5, 9), strict=True)))
        file.createVariable("species", enum_type, "row")[:] = np.array([9, 5, 1] * 20, "u1")
    for data in (frame, frame.to_xarray(), *tmp_path.iterdir()):
        table = load_table(data, categories="auto")
        assert table.categories == {"species": order}
        assert decode_column(table, "species") == SPECIES[::-1]


def test_load_table_treats_missing_words_as_missing_but_not_none():
    table = load_table(FRAME.assign(species=["None", "NA", "?", "attached"] * 15), categories="auto")
    assert decode_column(table, "species")[:4] == ["None", None, None, "attached"]


@pytest.mark.parametrize("kind", ["frame", "csv", "dataset", "chunked"])
def test_load_table_makes_exactly_the_named_columns_categories(kind, tmp_path):
    frame = FRAME.assign(site_id=[10, 2, np.nan] * 20)
    table = load_table(create_input(kind, frame, tmp_path), categories=["site_id"])
    assert table.columns == ("mass", "site_id")
    assert table.categories == {"site_id": ("2", "10")}
    assert decode_column(table, "site_id")[:3] == ["10", "2", None]


@pytest.mark.parametrize("convert", [np.asarray, lambda array: da.from_array(array, (7, 1))])
def test_load_table_encodes_an_array_without_modifying_it(convert):
    array = np.column_stack([FRAME.mass, [30, -999, 4] * 20])
    table = load_table(convert(array), categories=[1])
    assert table.categories == {1: ("-999", "4", "30")}
    assert decode_column(table, 1)[:3] == ["30", "-999", "4"]
    assert array[0, 1] == 30


@pytest.mark.parametrize("kind", ["frame", "dataset"])
def test_load_table_makes_text_in_columns_a_category(kind, tmp_path):
    data = create_input(kind, FRAME, tmp_path)
    assert load_table(data, columns=["mass", "species"], categories=[]).categories == {"species": LEVELS}
    assert load_table(data, columns=["species"], categories="auto").columns == ("species",)
    with pytest.raises(InputError, match="numbers"):
        load_table(data, columns=["mass", "species"])


def test_load_table_keeps_a_table_in_one_variable_beside_a_category():
    values = np.random.default_rng(0).normal(size=(ROW_COUNT, 2))
    dataset = xr.Dataset({"x": (("row", "band"), values), "species": ("row", SPECIES)}, {"band": ["red", "blue"]})
    table = load_table(dataset, categories="auto")
    assert table.columns == ("red", "blue", "species")
    np.testing.assert_array_equal(load_new_rows(dataset, table).values, table.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categories": ["specie"]}, "categories: the data has no 'specie'"),
        ({"categories": ["species"], "by": "species"}, "'species' is no attribute"),
        ({"categories": ["serial"]}, "more than 1,000 distinct values"),
        ({"categories": "auto", "circular": {"species": 360}}, "both a category and an angle"),
    ],
)
def test_load_table_refuses_invalid_categories(options, message):
    frame = pd.concat([FRAME] * 20, ignore_index=True).assign(serial=range(20 * ROW_COUNT))
    with pytest.raises(InputError, match=message):
        load_table(frame, **options)


@pytest.mark.parametrize("missing", [None, 99])
def test_find_sentinels_skips_categories(missing):
    sample = np.tile(np.array([0, 1, 2, 99] * 5, float)[:, None], 2)
    sentinels, _ = find_sentinels(sample, ["kind", "count"], missing, categories={"kind"})
    assert np.isnan(sentinels[:, 0]).all()
    assert 99 in sentinels[:, 1]


def test_preview_reports_categories_and_angles():
    frame = FRAME.assign(wind_dir=np.arange(ROW_COUNT) * 47 % 360)
    preview = sl.preview(frame)
    assert (preview.categories, preview.circular) == ({"species": LEVELS}, {"wind_dir": 360})
    preview = sl.preview(frame, categories=False, circular=False)
    assert (preview.columns, preview.categories, preview.circular) == (("mass", "wind_dir"), {}, {})


def test_preview_reports_the_time_and_the_dates():
    days = pd.date_range("2024-01-01", periods=ROW_COUNT, tz="UTC")
    preview = sl.preview(FRAME.assign(day=days, hatched=days[::-1], site_id=7))
    assert (preview.time, preview.dates) == ("day", ("day", "hatched"))
    assert (sl.preview(FRAME).time, sl.preview(FRAME).dates) == (None, ())
