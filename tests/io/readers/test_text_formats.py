"""Quoting, truncation, ARFF, JSON Lines and unsupported formats."""

import gzip
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.io.loading import load_table
from subspace_lab.io.read_options import ReadOptions
from subspace_lab.io.readers.arff import parse_arff
from subspace_lab.io.readers.paths import resolve_input_paths, translate_read_errors

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)).round(4), columns=["a", "b"])
ARFF_HEADER = ["@relation r", "@attribute a numeric"]


@pytest.mark.parametrize("address", ["Flat 2\n5 High St, Leeds, UK", "\nx,y,z\n", 'log:\r\n1,2,3\r\n"end"'])
def test_parse_delimited_reads_multiline_fields_with_separators(load_content, address):
    addresses = [f"street {index}" for index in range(12)]
    addresses[7] = address
    table = load_content(FRAME.assign(address=addresses).to_csv(index=False), label="address")
    np.testing.assert_array_equal(table.values, FRAME)
    assert table.layout.get_index("address")[7] == address.strip()


def test_parse_delimited_counts_lines_within_quoted_fields(load_content):
    with pytest.raises(sl.InputError, match="Line 6 has 4 fields"):
        load_content(["name,a,b", '"x\ny\nz",1,2', "u,3,4", "v,5,6,7", "w,8,9"])


@pytest.mark.parametrize("later_cell", ["y", '"open', '"', '12"'])
def test_parse_delimited_refuses_a_stray_quote_that_merges_rows(load_content, later_cell):
    content = "\n".join(["a,b,note", "0,1,x", '1,2,"open', "3,4,x", f"5,6,{later_cell}", "7,8,z\n"])
    with pytest.raises(sl.InputError, match="'open' in line 3 is not closed"):
        load_content(content)
    assert len(load_content(content.replace('"', "")).values) == 5


def test_read_files_marks_a_last_row_without_a_line_terminator(load_content):
    text = FRAME.to_csv(index=False)
    assert load_content(text[:-3]).possibly_truncated
    assert not load_content(text).possibly_truncated
    assert not load_content(text + "\nSource: the station").possibly_truncated


def test_parse_arff_delivers_nominals_as_categoricals(load_content):
    declarations = ["@attribute region {11,900}", "@attribute outlier {-1,1}", "@data"]
    content = [*ARFF_HEADER, *declarations, "1.5,900,1", "2.5,11,-1", "4,11,1", "3,900,1"]
    table = load_content(content, "table.arff")
    region = parse_arff("\n".join(content) + "\n", ReadOptions()).frame["region"]
    assert region.cat.categories.tolist() == ["11", "900"]
    assert table.columns == ("a",)
    assert table.truth.tolist() == [False, True, False, False]
    assert load_content(content, "table.arff", columns=["region"]).values[:, 0].tolist() == [900, 11, 11, 900]


@pytest.mark.parametrize(
    ("java_pattern", "strftime_format"),
    [("MM.dd.yyyy", "%m.%d.%Y"), ("yyyyMMdd", "%Y%m%d"), ("dd MMM yy 'at' HH:mm", "%d %b %y at %H:%M")],
)
def test_parse_arff_follows_the_declared_date_pattern(load_content, java_pattern, strftime_format):
    dates = pd.date_range("2001-01-01", periods=6, freq="MS") + pd.Timedelta(days=4)
    rows = [f"{index % 4}.5,'{date:{strftime_format}}'" for index, date in enumerate(dates)]
    content = [*ARFF_HEADER, f'@attribute day date "{java_pattern}"', "@data", *rows]
    assert list(load_content(content, "table.arff").layout.get_index("day")) == list(dates)
    with pytest.raises(sl.InputError, match="line 11, 'soon' does not match"):
        load_content([*content, "1,soon"], "table.arff")


def test_parse_arff_names_an_invalid_date_pattern(load_content):
    with pytest.raises(sl.InputError, match="'yyyy-dd-dd' must have a year, and each field only once"):
        load_content([*ARFF_HEADER, "@attribute day date yyyy-dd-dd", "@data", "1,2020-01-01"], "table.arff")


def test_parse_arff_reads_both_quotes_escapes_and_weights(load_content):
    rows = ["1.5,'x, y', {2}", '2.5, "it\'s"', r"4,'say \'a\' or \"b\"'"]
    table = load_content([*ARFF_HEADER, "@attribute name string", "@data", *rows], "table.arff")
    assert list(table.layout.get_index("name")) == ["x, y", "it's", "say 'a' or \"b\""]
    assert table.values[:, 0].tolist() == [1.5, 2.5, 4]


@pytest.mark.parametrize("file_name", ["rows.jsonl", "rows.ndjson", "rows.json", "rows.txt", "rows.jsonl.gz"])
def test_parse_json_lines_reads_nested_and_absent_keys(load_content, file_name):
    rows = [
        {"id": 10**30 + 1, "a": 1.234, "wind": {"speed": 2}},
        {"wind": {"speed": None}, "a": 987, "id": 10**30 + 2},
        {"id": 10**30 + 3, "wind": {"speed": 1e-3}, "tags": [1, 2]},
    ]
    content = "\r\n".join(map(json.dumps, rows)).encode()
    table = load_content(gzip.compress(content) if file_name.endswith(".gz") else content, file_name)
    assert table.columns == ("a", "wind.speed")
    np.testing.assert_array_equal(table.values, [[1.234, 2], [987, np.nan], [np.nan, 1e-3]])
    assert list(table.layout.get_index("id")) == [str(row["id"]) for row in rows]
    assert not table.possibly_truncated


def test_parse_json_lines_skips_comments_and_keeps_the_order_of_null_keys(load_content):
    lines = ["# exported", '{"a": null, "b": 2, "wind": null}', '{"a": 1, "b": 5, "wind": {"speed": 3}}']
    assert load_content(lines, "rows.jsonl").columns == ("a", "b", "wind.speed")


def test_parse_json_lines_names_a_truncated_line(load_content):
    with pytest.raises(sl.InputError, match="Line 12 is not a complete JSON object"):
        load_content(FRAME.to_json(orient="records", lines=True)[:-5], "rows.jsonl")


def serialize(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("file_name", "make_content", "format_name"),
    [
        ("a.dta", lambda: serialize(FRAME.to_stata), "Stata"),
        ("a.csv", lambda: serialize(lambda buffer: FRAME.to_stata(buffer, version=118)), "Stata"),
        ("a.sav", lambda: b"$FL2@(#) SPSS DATA FILE" + bytes(99), "SPSS"),
        ("a.h5", lambda: b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5"),
        ("a.pkl", lambda: pickle.dumps(FRAME), "Python pickle"),
        ("a.npy", lambda: serialize(lambda buffer: np.save(buffer, FRAME)), "NumPy"),
        ("a.npz", lambda: serialize(lambda buffer: np.savez(buffer, FRAME)), "NumPy"),
        ("a.feather", lambda: serialize(FRAME.to_feather), r"Arrow IPC \(Feather\)"),
        ("a.jpg", lambda: b"\xff\xd8\xff\xe0" + bytes(99), "image"),
        ("a.json", FRAME.to_json, "plain JSON"),
        ("a.json", lambda: FRAME.to_json(orient="records", indent=2), "plain JSON"),
        ("a.txt", lambda: FRAME.to_json(orient="values"), "plain JSON"),
        ("a.html", FRAME.to_html, "HTML or XML"),
        ("a.bin", lambda: bytes(range(32)) * 9, "binary"),
    ],
)
def test_read_text_file_names_an_unsupported_format(load_content, file_name, make_content, format_name):
    with pytest.raises(sl.InputError, match=f"{format_name} format is not supported"):
        load_content(make_content(), file_name)


@pytest.mark.parametrize(
    ("make_content", "extension"),
    [
        (lambda: serialize(FRAME.to_parquet), ".parquet"),
        (lambda: serialize(lambda buffer: FRAME.to_excel(buffer, index=False)), ".xlsx"),
        (lambda: gzip.compress(FRAME.to_csv(index=False).encode()), ".gz"),
        (lambda: bytes(FRAME.to_xarray().to_netcdf(engine="scipy")), ".nc"),
    ],
)
def test_read_text_file_advises_an_extension_that_works(load_content, make_content, extension):
    with pytest.raises(sl.InputError, match=f"Give it the extension {extension}"):
        load_content(make_content(), "table.csv")
    np.testing.assert_array_equal(load_content(make_content(), f"table{extension}").values, FRAME)


@pytest.mark.parametrize(
    ("content", "option_name", "option_value"),
    [
        ("a,b\n1,2\n3,5\n4,4\n".encode("utf-16-le"), "encoding", "utf-16-le"),
        ("a,b\n1,2\n3,5\n4,4\n9,broken\n", "na_values", "broken"),
        ("a,b\n1,2\n3,5\n4,4\n9\n", "pad", True),
    ],
)
def test_load_table_advises_a_reading_option_that_works(load_content, content, option_name, option_value):
    with pytest.raises(sl.InputError, match=f"reading option {option_name}"):
        load_content(content)
    assert load_content(content, reading={option_name: option_value}).values[:3].tolist() == [[1, 2], [3, 5], [4, 4]]


def test_read_text_file_reads_text_under_the_extension_of_a_binary_format(load_content):
    np.testing.assert_array_equal(load_content(FRAME.to_csv(index=False), "logger.dta").values, FRAME)


def test_read_files_joins_parts_in_natural_order(tmp_path):
    paths = [tmp_path / f"part-{number}.parquet" for number in (1, 2, 10)]
    for path, start in zip(paths, (0, 4, 8), strict=True):
        FRAME[start : start + 4].to_parquet(path, index=False)
    assert resolve_input_paths(tmp_path / "*.parquet") == paths
    np.testing.assert_array_equal(load_table(sorted(paths)).values, FRAME)
    assert load_table(paths[::-1]).files == tuple(paths[::-1])


def test_read_files_dispatches_a_delta_lake_directory_to_the_parquet_reader(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(sl.InputError) as error_info:
        load_table(tmp_path)
    assert "is a directory" not in str(error_info.value)


def test_translate_read_errors_passes_memory_errors_through():
    with pytest.raises(MemoryError), translate_read_errors("table.csv", "a text table"):
        raise MemoryError
