from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import subspace_lab as sl
from subspace_lab.io.loading import load_table

from ..storage_modes import select_storage_mode  # noqa: F401

ROW_COUNT = 24


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).random((ROW_COUNT, 2)), columns=["x", "y"])


def get_row_groups(table):
    return [table.group_names[group_id] for group_id in table.groups]


def test_read_parquet_takes_parts_in_natural_order(frame, is_large, tmp_path):
    frame = frame.rename_axis("sample")
    for part_index in range(12):
        frame[2 * part_index : 2 * part_index + 2].to_parquet(tmp_path / f"part.{part_index}.parquet")
    for other_name in ("_SUCCESS", "README.md", ".part.0.parquet.crc"):
        (tmp_path / other_name).write_text("no data")
    table = load_table(tmp_path)
    assert_array_equal(table.values, frame)
    assert table.layout.get_index("sample").tolist() == list(range(ROW_COUNT))


def test_read_parquet_keeps_parts_with_different_schemas(frame, is_large, tmp_path):
    first = frame[:2].assign(n=pd.array([1, None], "Int8"), site=pd.Categorical(["a", "b"]), code=[7, 8])
    second = frame.iloc[[5, 3, 4]].assign(n=[0.5, 300, 2], site="c", code=["k", "l", "m"], z=[4.0, 2, 3])
    first.to_parquet(tmp_path / "1.parquet")
    second.to_parquet(tmp_path / "2.parquet")
    table = load_table(tmp_path, by="site", label="code")
    assert table.columns == ("x", "y", "n", "z")
    assert_array_equal(table.values, pd.concat([first, second])[list(table.columns)].astype(float))
    assert get_row_groups(table) == list("abccc")
    assert table.layout.get_index("code").tolist() == list("78klm")


def test_read_parquet_refuses_incompatible_types_and_its_remedy_works(frame, tmp_path):
    times = pd.date_range("2024", periods=ROW_COUNT)
    frame.assign(time=times).to_parquet(tmp_path / "1.parquet")
    frame.assign(time=times.tz_localize("UTC")).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(sl.InputError, match="The parts store 'time' as"):
        load_table(tmp_path)
    frame.assign(time=times).to_parquet(tmp_path / "2.parquet")
    assert len(load_table(tmp_path).values) == 2 * ROW_COUNT


@pytest.mark.parametrize(
    "keys", [["2", "11", "900"], ["007", "07", "1e3"], ["a%2Fb", "c", "__HIVE_DEFAULT_PARTITION__"]]
)
@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_read_parquet_keeps_hive_keys_exactly(frame, keys, pattern, is_large, tmp_path):
    for key, row_index in zip(keys, range(3), strict=True):
        (tmp_path / f"site={key}").mkdir()
        frame[row_index : row_index + 1].to_parquet(tmp_path / f"site={key}" / "0.parquet", index=False)
    table = load_table(tmp_path / pattern, by="site")
    expected_names = [key.replace("%2F", "/").replace("__HIVE_DEFAULT_PARTITION__", "(missing)") for key in keys]
    actual_groups = dict(zip(np.asarray(table.values)[:, 0], get_row_groups(table), strict=True))
    assert actual_groups == dict(zip(frame.x, expected_names, strict=False))


def test_read_parquet_prefers_a_stored_column_to_its_directory_name(frame, is_large, tmp_path):
    (tmp_path / "x=0.1").mkdir()
    frame.to_parquet(tmp_path / "x=0.1" / "a.parquet")
    assert_array_equal(load_table(tmp_path / "x=0.1" / "a.parquet").values, frame)


@pytest.mark.parametrize(
    ("format_name", "marker"),
    [
        ("Delta Lake", "_delta_log/0.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/1.metadata.json"),
    ],
)
@pytest.mark.parametrize("pattern", ["", "data", "data/*.parquet"])
def test_read_parquet_refuses_table_formats_and_its_remedy_works(frame, format_name, marker, pattern, tmp_path):
    for name in ("data/0.parquet", "data/1.parquet", marker):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame.to_parquet(tmp_path / name)
    with pytest.raises(sl.InputError, match=f"in the {format_name} format"):
        load_table(tmp_path / pattern)
    assert_array_equal(load_table(pa.table(frame)).values, frame)


def test_read_parquet_refuses_large_text_attributes_and_its_remedy_works(frame, monkeypatch, tmp_path):
    monkeypatch.setattr("subspace_lab.data.blocks.SMALL_BYTES", 10)
    frame.astype({"x": str}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(sl.InputError, match="'x'; store them as numbers"):
        load_table(tmp_path / "a.parquet")
    frame.to_parquet(tmp_path / "a.parquet")
    assert_array_equal(load_table(tmp_path / "a.parquet").values, frame)


def test_read_parquet_skips_many_text_labels_and_its_remedy_works(frame, monkeypatch, tmp_path):
    monkeypatch.setattr("subspace_lab.data.blocks.SMALL_BYTES", 10)
    monkeypatch.setattr("subspace_lab.io.adapters.chunked_frames._MAX_TEXT_LABEL_COUNT", 10)
    names = [f"item {index}" for index in range(ROW_COUNT)]
    frame.assign(name=names).to_parquet(tmp_path / "a.parquet")
    assert "label= changes that" in load_table(tmp_path / "a.parquet").notes[0]
    assert load_table(tmp_path / "a.parquet", label="name").layout.get_index("name").tolist() == names


@pytest.mark.parametrize("storage", ["pandas", "dictionary", "hive"])
def test_read_parquet_does_not_score_categories(frame, storage, is_large, tmp_path):
    codes = np.tile([11, 12, 900], ROW_COUNT // 3)
    path = tmp_path / "a.parquet"
    if storage == "pandas":
        frame.assign(region=pd.Categorical(codes)).to_parquet(path)
    elif storage == "dictionary":
        pq.write_table(pa.table({**frame, "region": pa.array(codes).dictionary_encode()}), path)
    else:
        frame.assign(region=codes).to_parquet(path, partition_cols=["region"], index=False)
    assert load_table(path).columns == ("x", "y")
    assert load_table(path, by="region").group_names == ("11", "12", "900")


@pytest.mark.parametrize(
    ("first_id", "data_type"),
    [
        (17 * 10**17, pa.int64()),
        (10**19, pa.uint64()),
        (17 * 10**17, pa.decimal128(38, 0)),
        (10**30, pa.decimal128(38, 0)),
    ],
)
def test_read_parquet_keeps_every_digit_of_identifiers(frame, first_id, data_type, is_large, tmp_path):
    identifiers = [first_id + 2 * index + 1 for index in range(ROW_COUNT - 1)]
    convert = Decimal if pa.types.is_decimal(data_type) else int
    column = pa.array([None, *map(convert, identifiers)], data_type)
    pq.write_table(pa.table({"order_id": column, **frame}), tmp_path / "a.parquet")
    table = load_table(tmp_path / "a.parquet", label="order_id")
    assert list(map(str, table.layout.get_index("order_id")[1:])) == list(map(str, identifiers))


def test_read_parquet_keeps_unrequested_columns_out_of_the_layout(frame, is_large, tmp_path):
    frame = frame.assign(name=[f"n{index}" for index in range(ROW_COUNT)], diagnosis="private", patient_id=7)
    frame.assign(born=pd.date_range("1970", periods=ROW_COUNT)).to_parquet(tmp_path / "a.parquet")
    assert list(load_table(tmp_path / "a.parquet", columns=["x", "y"], label="name").layout.coords) == ["name"]


def test_read_parquet_builds_a_time_from_hive_keys(frame, is_large, tmp_path):
    times = pd.date_range("2023-12-20", periods=ROW_COUNT)
    keys = {"year": times.year, "month": times.month, "day": times.day}
    frame.assign(**keys).to_parquet(tmp_path / "a.parquet", partition_cols=list(keys), index=False)
    table = load_table(tmp_path / "a.parquet")
    assert_array_equal(table.values, frame)
    assert table.layout.get_labels(np.arange(ROW_COUNT)).tolist() == times.tolist()


def test_read_parquet_keeps_a_time_that_is_not_the_label(frame, is_large, tmp_path):
    frame.assign(time=pd.date_range("2024", periods=3).repeat(ROW_COUNT // 3)).to_parquet(tmp_path / "a.parquet")
    layout = load_table(tmp_path / "a.parquet").layout
    assert layout.coords[layout.time_name].dt.day.values.tolist() == [1] * 8 + [2] * 8 + [3] * 8
