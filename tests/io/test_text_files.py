"""Text tables and workbooks as people save them."""

import bz2
import gzip
import lzma
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import subspace_lab as sl
from subspace_lab.io.loading import load_table

ROW_COUNT = 40
ROW_LABELS = [f"André Müller-{chr(65 + row_index % 26)}{chr(97 + row_index // 26)}" for row_index in range(ROW_COUNT)]
_rng = np.random.default_rng(0)
EXPECTED_VALUES = np.column_stack(
    [
        _rng.integers(100, 3000, ROW_COUNT),
        _rng.uniform(500, 25000, ROW_COUNT).round(2),
        _rng.normal(0, 5, ROW_COUNT).round(1),
    ]
)
COLUMN_NAMES = ("minutes", "price", "balance")


def format_plain(value):
    return f"{value:.15g}"


def make_lines(sep=",", number=format_plain):
    return [sep.join(["name", *COLUMN_NAMES])] + [
        sep.join([name, *map(number, row)]) for name, row in zip(ROW_LABELS, EXPECTED_VALUES, strict=True)
    ]


def format_german(value):
    return f"{value:,.15g}".translate(str.maketrans(",.", ".,"))


def assert_clean_table(table):
    assert table.columns == COLUMN_NAMES
    np.testing.assert_array_equal(table.values, EXPECTED_VALUES)
    assert list(table.layout.get_labels(np.arange(ROW_COUNT))) == ROW_LABELS


CLEAN_TEXT = "\n".join(make_lines()) + "\n"
FILE_VARIANTS = {
    "clean": CLEAN_TEXT,
    "semicolons": make_lines(";"),
    "tabs": make_lines("\t"),
    "bars": make_lines("|"),
    "spaces after commas": make_lines(", "),
    "crlf": CLEAN_TEXT.replace("\n", "\r\n"),
    "cr": CLEAN_TEXT.replace("\n", "\r"),
    "no last line end": CLEAN_TEXT.rstrip(),
    "byte-order mark": CLEAN_TEXT.encode("utf-8-sig"),
    "utf-16": "\r\n".join(make_lines("\t")).encode("utf-16"),
    "windows-1252": CLEAN_TEXT.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN_TEXT),
    "all quoted": ['"' + line.replace(",", '","') + '"' for line in make_lines()],
    "decimal commas": make_lines(";", lambda value: format_plain(value).replace(".", ",")),
    "quoted decimal commas": make_lines(",", lambda value: '"' + format_plain(value).replace(".", ",") + '"'),
    "thousands points": make_lines(";", format_german),
    "thousands commas": make_lines(",", lambda value: f'"{value:,.15g}"'),
    "thousands spaces": make_lines(";", lambda value: format_german(value).replace(".", "\N{NARROW NO-BREAK SPACE}")),
    "swiss": make_lines(";", lambda value: f"{value:,.15g}".replace(",", "'")),
    "percent": make_lines(",", lambda value: f"{format_plain(value)} %"),
    "currency": make_lines(",", lambda value: "-" * int(value < 0) + "€" + format_plain(abs(value))),
    "exponents": make_lines(",", lambda value: f"{value:.8E}"),
    "typographic minus": make_lines(",", lambda value: format_plain(value).replace("-", "\N{MINUS SIGN}")),
    "brackets": make_lines(",", lambda value: f"({format_plain(-value)})" if value < 0 else format_plain(value)),
    "trailing minus": make_lines(",", lambda value: f"{format_plain(-value)}-" if value < 0 else format_plain(value)),
    "title": ["Season 2020, all players", "", *make_lines()],
    "padded title": ["Season,,,", "Rows,40,,", ",,,", *make_lines()],
    "another table above": ["latitude,longitude,height,offset,zone", "52.5,13.4,38,0,GMT", "", *make_lines()],
    "long preamble": [*(f"# remark {row_index}, and more" for row_index in range(300)), *make_lines()],
    "group names": ["Who,Numbers,,", *make_lines()],
    "hint for excel": ["sep=;", *make_lines(";")],
    "units": [make_lines()[0], ",min,$,-", *make_lines()[1:]],
    "dashes for units": [make_lines()[0], ",-,-,-", *make_lines()[1:]],
    "empty rows and columns": [",,,,,", *(f",{line}," for line in make_lines()), ",,,,,", ""],
    "separator after rows only": [make_lines()[0], *(f"{line}," for line in make_lines()[1:])],
    "blank lines within": [*make_lines()[:5], "", "   ", *make_lines()[5:]],
    "header twice": [*make_lines()[:20], make_lines()[0], *make_lines()[20:]],
    "title like names": ["Minutes, price, balance, and names", "", *make_lines()],
    "sums without a word": [*make_lines(), "," + ",".join(map(format_plain, EXPECTED_VALUES.sum(axis=0)))],
    "comment with the table's field count": ["# exported, by, the, tool", *make_lines()],
    "comments within": [*make_lines()[:9], "# pump changed, see log, page, four", "# ok", *make_lines()[9:]],
    "commented names below a comment": ["# exported, by, the, tool", "# " + make_lines()[0], *make_lines()[1:]],
    "commented names above units": ["# " + make_lines()[0], "# -,min,$,kg", *make_lines()[1:]],
    "long starred preamble": [*(f"* sensor {index}, slot {index}" for index in range(1500)), *make_lines(";")],
    "legend below a blank line": [*make_lines(), "", "Code,Meaning", "min,Time on the field", "Missing,-999"],
    "legend with a heading": [*make_lines(), "Legend,,,", "A,first half,,", "B,second half,,"],
    "legend of column names": [*make_lines(), "minutes,Time played", "price = fee, in euros, net, of tax, rounded"],
    "double spacing": CLEAN_TEXT.replace("\n", "\r\r\n"),
    "totals and source": [*make_lines(), "Total,1,2,3", "", "Source: the league"],
}


@pytest.mark.parametrize("spelling", FILE_VARIANTS)
def test_load_table_returns_the_clean_table_for_every_variant(load_content, spelling):
    assert_clean_table(load_content(FILE_VARIANTS[spelling]))


@pytest.mark.parametrize(
    ("extension", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_load_table_reads_compressed_text(load_content, extension, compress):
    assert_clean_table(load_content(compress(CLEAN_TEXT.encode()), f"TABLE.CSV.{extension}"))
    with pytest.raises(sl.InputError, match="complete"):
        load_content(compress(CLEAN_TEXT.encode())[:-20], f"cut.csv.{extension}")


def test_load_table_requires_one_member_in_a_zip(tmp_path):
    path = tmp_path / "table.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("table.csv", CLEAN_TEXT)
        archive.writestr("__MACOSX/._table.csv", "")
    assert_clean_table(load_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN_TEXT)
    with pytest.raises(sl.InputError, match="2 files"):
        load_table(path)


@pytest.mark.parametrize(
    ("spelling", "note"),
    [
        ("title", "above the table: line 1"),
        ("units", "as units: line 2"),
        ("blank lines within", "as empty: lines 6 to 7"),
        ("header twice", "column names: line 21"),
        ("totals and source", "lines 42, 44"),
        ("sums without a word", "line 42"),
        ("windows-1252", "windows-1252"),
    ],
)
def test_load_table_notes_skipped_lines_and_guessed_encodings(load_content, spelling, note):
    assert note in " ".join(load_content(FILE_VARIANTS[spelling]).notes)


def test_load_table_adds_no_note_for_a_clean_file(load_content):
    assert load_content(CLEAN_TEXT).notes == ()


def test_load_table_keeps_units(load_content):
    assert load_content(FILE_VARIANTS["units"]).units == {"minutes": "min", "price": "$"}
    assert load_content(FILE_VARIANTS["percent"]).units == dict.fromkeys(COLUMN_NAMES, "%")


def test_load_table_keeps_rows_that_only_resemble_a_footer(load_content):
    assert len(load_content([*make_lines(), "Total,1,2,3"], reading={"footer": "false"}).values) == ROW_COUNT + 1
    assert len(load_content([*make_lines(), "Newcomer,,,"]).values) == ROW_COUNT + 1
    assert len(load_content(["sex,a,b", *["male,1,2", "female,3,5", "total,4,7"] * 3]).values) == 9


def test_load_table_treats_missing_words_and_spreadsheet_errors_as_nan(load_content):
    table = load_content(["name,a,b", "NA,1.5,n/a", "x,-,2", "y,#DIV/0!,3", "z,4,", "w,inf,NULL"])
    np.testing.assert_array_equal(table.values.T, [[1.5, np.nan, np.nan, 4, np.inf], [np.nan, 2, 3, np.nan, np.nan]])
    assert table.layout.get_position("NA") == 0
    assert "Spreadsheet errors" in table.notes[0]


@pytest.mark.parametrize("line", [2, 30, 41])
@pytest.mark.parametrize("word", ["about 5", "<0.5", "1.2k", "1.2.3"])
def test_load_table_names_a_word_among_numbers(load_content, line, word):
    content = make_lines()
    content[line - 1] = f"Somebody,100,{word},1"
    with pytest.raises(sl.InputError, match=f"'price'.* line {line} has '{word}'"):
        load_content(content)
    assert np.isnan(load_content(content, reading={"na_values": word}).values[line - 2, 1])
    assert load_content(content, columns=["minutes", "balance"]).columns == ("minutes", "balance")


def test_load_table_reports_partly_numeric_codes_as_text(load_content):
    table = load_content(
        [
            "ticket,a",
            *(f"{'PC ' * (row_index % 3 == 0)}{row_index * 7},{row_index % 5}" for row_index in range(ROW_COUNT)),
        ]
    )
    assert table.columns == ("a",)
    assert "'ticket' is left out as text" in table.notes[0]


@pytest.mark.parametrize("decimal_mark", ".,")
def test_load_table_refuses_an_ambiguous_decimal_mark(load_content, decimal_mark):
    content = ["a;b", f"1{decimal_mark}234;5", "987;6", f"12{decimal_mark}500;8"]
    with pytest.raises(sl.InputError, match=f"line 2.*'1{decimal_mark}234'.*decimal"):
        load_content(content)
    assert load_content(content, reading={"decimal": decimal_mark}).values[:, 0].tolist() == [1.234, 987, 12.5]
    assert load_content(content, reading={"decimal": ",."[decimal_mark == ","]}).values[:, 0].tolist() == [
        1234,
        987,
        12500,
    ]


def test_load_table_refuses_conflicting_decimal_marks(load_content):
    with pytest.raises(sl.InputError, match="group thousands"):
        load_content(["a;b", *(f"{900 + 30 * row_index:,};{row_index},5" for row_index in range(20))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (",,\n,,\n", "no data"),
        (make_lines()[:1], "no rows"),
        (CLEAN_TEXT[:-12], r"Line 41 has 2 fields instead of 4.*cut off"),
        ([*make_lines()[:9], "Miller, John,1,2,3", *make_lines()[9:]], "Line 10 has 5 fields"),
        (make_lines(",", lambda value: f"{value:.1f}".replace(".", ",")), "decimal commas"),
        (["a,b,note", '1,2,"open', "3,4,x", "5,6,y"], "quote"),
        (["a,b", "x,y", "z,w"], "no column of measured numbers"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "image format is not supported"),
        ('{"a": [1, 2], "b": {"c": 3}}', "plain JSON format"),
    ],
    ids=lambda value: value[:15] if isinstance(value, str) else "",
)
def test_load_table_raises_one_line_for_malformed_text(load_content, content, message):
    with pytest.raises(sl.InputError, match=message) as error_info:
        load_content(content)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods", "parquet", "arff", "nc", "csv.gz", "csv.zip", "zarr"])
@pytest.mark.parametrize("content", ["", CLEAN_TEXT], ids=["empty", "text"])
def test_load_table_raises_one_line_for_a_wrong_extension(load_content, extension, content):
    with pytest.raises(sl.InputError, match=f"table.{extension}") as error_info:
        load_content(content, f"table.{extension}")
    assert "\n" not in str(error_info.value)


def test_load_table_pads_short_lines_on_request(load_content):
    table = load_content(["a,b,c", "1,2,3", "4,5", "6,7,8", "2,2,2"], reading={"pad": True})
    np.testing.assert_array_equal(table.values[1], [4, 5, np.nan])


def test_load_table_keeps_line_breaks_and_separators_within_quotes(load_content):
    table = load_content(["name,a,b", '"Miller, John\nJr.",1,2', '"say ""hi""",3,5', "c,4,4"])
    assert list(table.layout.get_index("name")) == ["Miller, John\nJr.", 'say "hi"', "c"]


def test_load_table_keeps_every_row_of_a_headerless_file(load_content, tmp_path):
    table = load_content([line.partition(",")[2] for line in make_lines()[1:]])
    np.testing.assert_array_equal(table.values, EXPECTED_VALUES)
    assert table.columns == ("column 1", "column 2", "column 3")
    assert "Line 1 is taken as data" in table.notes[0]
    for header, columns in (("", table.columns), (" ".join(COLUMN_NAMES), COLUMN_NAMES)):
        np.savetxt(tmp_path / "numpy.txt", EXPECTED_VALUES, header=header)
        table = load_table(tmp_path / "numpy.txt")
        np.testing.assert_array_equal(table.values, EXPECTED_VALUES)
        assert table.columns == columns


@pytest.mark.parametrize("names", ["2019,2020,2022", "0,1,2", "10m,20m,50m"])
def test_load_table_accepts_numeric_column_names(load_content, names):
    table = load_content([f"name,{names}", *make_lines()[1:]])
    assert table.columns == tuple(names.split(","))
    np.testing.assert_array_equal(table.values, EXPECTED_VALUES)


def test_load_table_follows_the_header_option(load_content):
    assert load_content(["name,7,1,4", *make_lines()[1:]], reading={"header": "1"}).columns == ("7", "1", "4")
    assert len(load_content(["1,2,3", "5,4,9", "4,4,1"], reading={"header": 0}).values) == 3


def test_load_table_reads_row_names_of_r_and_pandas(load_content):
    assert_clean_table(load_content([",".join(COLUMN_NAMES), *make_lines()[1:]]))
    table = load_content(
        [",a,b", *(f"{3 * row_index % 40},{row_index % 7},{row_index % 3}" for row_index in range(ROW_COUNT))]
    )
    assert table.columns == ("a", "b")


def test_load_table_reads_a_single_column(load_content):
    assert load_content(["depth", "1.5", "2", "7.25"]).values.tolist() == [[1.5], [2], [7.25]]
    assert load_content(["depth", "1,5", "2,5", "7,25"], reading={"sep": ";"}).values.tolist() == [[1.5], [2.5], [7.25]]
    with pytest.raises(sl.InputError, match="decimal commas"):
        load_content(["depth", "1,5", "2,5", "7,25"])


def test_load_table_follows_the_encoding_option(load_content):
    table = load_content("имя,a\nИван,1\nОльга,3\n".encode("cp1251"), reading={"encoding": "cp1251"})  # noqa: RUF001
    assert list(table.layout.get_index("имя")) == ["Иван", "Ольга"]
    assert table.notes == ()


@pytest.mark.parametrize("reading", [{"sep": ";;"}, {"encoding": "klingon"}, {"header": -1}, {"seperator": ";"}, "x"])
def test_load_table_refuses_invalid_reading_options(load_content, reading):
    with pytest.raises(sl.InputError, match="reading"):
        load_content(CLEAN_TEXT, reading=reading)


TIMESTAMPS = pd.date_range("2024-01-05 06:00", periods=ROW_COUNT, freq="13h")


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d/%m/%y %H.%M.%S",
     "%d %b %Y %H:%M", "%d/%m/%Y;%H:%M:%S"],
)  # fmt: skip
def test_load_table_labels_rows_by_time(load_content, spelling):
    header = "date;time;a" if ";" in spelling else "date;a"
    table = load_content(
        [header, *(f"{time.strftime(spelling)};{row_index % 7}" for row_index, time in enumerate(TIMESTAMPS))]
    )
    assert table.columns == ("a",)
    assert list(table.layout.get_index("date")) == list(TIMESTAMPS)


def test_load_table_converts_offsets_to_utc(load_content):
    table = load_content(["time,a", "2024-03-31T01:30:00+01:00,1", "2024-03-31T03:30:00+02:00,2"])
    assert list(table.layout.get_index("time")) == list(pd.to_datetime(["2024-03-31 00:30", "2024-03-31 01:30"]))
    assert "UTC" in table.notes[0]


def test_load_table_does_not_guess_the_day_and_month_order(load_content):
    content = ["date,a", "01/02/2024,1", "01/03/2024,5", "01/04/2024,2"]
    table = load_content(content)
    assert table.layout.get_index("date")[0] == "01/02/2024"
    assert "dayfirst" in table.notes[0]
    assert load_content(content, reading={"dayfirst": True}).layout.get_index("date")[0] == pd.Timestamp("2024-02-01")
    assert load_content(content, reading={"dayfirst": False}).layout.get_index("date")[0] == pd.Timestamp("2024-01-02")


def test_load_table_keeps_the_digits_of_identifiers(load_content):
    table = load_content(["id,a", "007,1", "12345678901234567891,2", "12345678901234567892,4"])
    assert list(table.layout.get_index("id")) == ["007", "12345678901234567891", "12345678901234567892"]


def test_load_table_reads_arff(load_content):
    header_lines = ["% a comment", "@RELATION r", "@ATTRIBUTE 'my name' string", "@attribute a real",
                    "@attribute b numeric", "@attribute outlier {'no','yes'}", "", "@DATA", ""]  # fmt: skip
    body_lines = ["'Smith, J',1.5, 2,'no'", "% within", "Zoë,?,3, 'yes'", "c,4,5,'no'"]
    table = load_content(header_lines + body_lines, "table.arff")
    np.testing.assert_array_equal(table.values, [[1.5, 2], [np.nan, 3], [4, 5]])
    assert list(table.layout.get_index("my name")) == ["Smith, J", "Zoë", "c"]
    assert table.truth.tolist() == [False, True, False]
    with pytest.raises(sl.InputError, match="Line 14 has 2 fields"):
        load_content([*header_lines, *body_lines, "d,1"], "table.arff")
    with pytest.raises(sl.InputError, match="sparse"):
        load_content([*header_lines, "{1 2}"], "table.arff")


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


SHEET_ROWS = [
    ["name", *COLUMN_NAMES],
    *([name, *row] for name, row in zip(ROW_LABELS, EXPECTED_VALUES.tolist(), strict=True)),
]


def test_load_table_selects_the_sheet_and_skips_its_title(tmp_path):
    cells = [[], [None, "Season 2020"], [], *([None, *row] for row in SHEET_ROWS)]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Read me"], ["Version", 2]], data=cells, more=[["x"], [1], [3]])
    table = load_table(path)
    assert_clean_table(table)
    assert "sheet 'data'" in table.notes[0]
    assert "line 2" in table.notes[1]
    for sheet in ("more", 3):
        assert load_table(path, reading={"sheet": sheet}).columns == ("x",)
    with pytest.raises(sl.InputError, match="no sheet 'Data'"):
        load_table(path, reading={"sheet": "Data"})


def test_load_table_reads_number_cells_among_text_cells(tmp_path):
    cells = [["a", "b"], [1.234, "63%"], ["2,5", "7,5%"], [987, 0], [0.1 + 0.7, None]]
    table = load_table(write_workbook(tmp_path / "a.xlsx", data=cells))
    np.testing.assert_array_equal(table.values, [[1.234, 63], [2.5, 7.5], [987, 0], [0.1 + 0.7, np.nan]])


def test_load_table_joins_date_and_time_cells(tmp_path):
    cells = [
        ["Date", "Time", "a"],
        *([time.date(), time.time(), row_index % 7] for row_index, time in enumerate(TIMESTAMPS)),
    ]
    assert list(load_table(write_workbook(tmp_path / "a.xlsx", data=cells)).layout.get_index("Date")) == list(
        TIMESTAMPS
    )


def test_load_table_reads_ods(tmp_path):
    pd.DataFrame(SHEET_ROWS[1:], columns=SHEET_ROWS[0]).to_excel(tmp_path / "a.ods", index=False, engine="odf")
    assert_clean_table(load_table(tmp_path / "a.ods"))


@pytest.mark.parametrize(("extension", "engine"), [("xlsx", "xlsxwriter"), ("ods", "odf")])
def test_load_table_fills_merged_labels(tmp_path, extension, engine):
    frame = pd.DataFrame(
        {"team": ["a"] * 20 + ["b"] * 20, "name": ROW_LABELS, **dict(zip(COLUMN_NAMES, EXPECTED_VALUES.T, strict=True))}
    )
    frame.set_index(["team", "name"]).to_excel(tmp_path / f"a.{extension}", engine=engine)
    table = load_table(tmp_path / f"a.{extension}", by="team")
    assert_clean_table(table)
    assert table.groups.tolist() == [0] * 20 + [1] * 20


def test_load_table_resolves_paths_and_patterns(tmp_path):
    with pytest.raises(sl.InputError, match="no file"):
        load_table(tmp_path / "absent.csv")
    with pytest.raises(sl.InputError, match="directory"):
        load_table(tmp_path)
    for name in ("a [1].csv", "b.csv"):
        (tmp_path / name).write_text(CLEAN_TEXT, encoding="utf-8")
    assert load_table(tmp_path / "a [1].csv").files == (tmp_path / "a [1].csv",)
    with pytest.raises(sl.InputError, match="2 files"):
        load_table(tmp_path / "*.csv")
