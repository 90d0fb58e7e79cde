"""Number formats, formulas and identifiers in workbooks."""

import re
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

import subspace_lab as sl
from subspace_lab.io.loading import load_table

OTHER_VALUES = [3.5, 1.25, 4, 1, 5.5, 9]


def write_column(path, cells, number_format=None, name="x"):
    """Write `cells` in `number_format`, beside a plain numeric column."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [name, "other"])
        sheet.write_column(1, 0, cells, workbook.add_format({"num_format": number_format or "General"}))
        sheet.write_column(1, 1, OTHER_VALUES)
    return path


def rewrite_sheet_xml(path, transform):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, transform(content.decode()) if name.endswith("sheet1.xml") else content)


@pytest.mark.parametrize("number_format", ["0%", "0.0%;[Red]-0.0%"])
@pytest.mark.parametrize("has_references", [True, False])
def test_read_workbook_gives_percentages_as_its_csv_does(tmp_path, number_format, has_references):
    path = write_column(tmp_path / "a.xlsx", [0.07, 0.63, 0, 1.2, -0.29, 0.01125], number_format)
    if not has_references:
        rewrite_sheet_xml(path, lambda xml: re.sub(r' r="\w+"', "", xml))
    table = load_table(path)
    assert table.values[:, 0].tolist() == [7, 63, 0, 120, -29, 1.125]
    assert table.units == {"x": "%"}


def test_read_workbook_does_not_scale_a_literal_percent_sign(tmp_path):
    assert load_table(write_column(tmp_path / "a.xlsx", OTHER_VALUES, '0.0"%"')).values[:, 0].tolist() == OTHER_VALUES


@pytest.mark.parametrize(
    ("number_format", "longest"), [("[h]:mm:ss", 3000), ("[h]:mm:ss", 90190), ("mm:ss.0", 3000.5), ("h:mm:ss", 90190)]
)
def test_read_workbook_gives_durations_in_seconds(tmp_path, number_format, longest):
    seconds = [1200, 83, longest, 61, 950, 7]
    table = load_table(write_column(tmp_path / "a.xlsx", [value / 86400 for value in seconds], number_format))
    assert table.values[:, 0].tolist() == seconds
    assert table.units == {"x": "s"}


def test_read_workbook_reads_dates_before_1900(tmp_path):
    dates = [datetime(year, 3, 1) for year in (1850, 1880, 1899, 1900, 1950, 2000)]
    serials = [(date - datetime(1899, 12, 30)).days for date in dates]
    table = load_table(write_column(tmp_path / "a.xlsx", serials, "yyyy-mm-dd", "date"))
    assert list(table.layout.get_index("date")) == dates


def test_read_workbook_treats_uncalculated_formulas_as_missing(tmp_path):
    path = write_column(tmp_path / "a.xlsx", [1.5, "=2*3", 0, 4, "=1-1", 2])
    table = load_table(path)
    np.testing.assert_array_equal(table.values[:, 0], [1.5, np.nan, 0, 4, np.nan, 2])
    assert "A3, A6 were never calculated" in table.notes[0]
    # A spreadsheet program stores the results, of which 0 may be one.
    rewrite_sheet_xml(path, lambda xml: xml.replace("<f>2*3</f><v>0<", "<f>2*3</f><v>6<"))
    assert load_table(path).values[:, 0].tolist() == [1.5, 6, 0, 4, 0, 2]


def test_read_workbook_refuses_a_sheet_of_only_uncalculated_formulas(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["a", "b"], ["=1+1", "=2+2"], ["=3+3", "=4+4"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(sl.InputError, match="A2, B2, A3, B3 were never calculated"):
        load_table(tmp_path / "a.xlsx")


def test_read_workbook_keeps_the_digits_of_identifiers(tmp_path):
    path = write_column(tmp_path / "a.xlsx", [101, 107, 103, 105, 109, 111], "00000", "id")
    assert load_table(path).layout.get_index("id")[0] == "00101"
    write_column(path, [101, 107, 103, 105, 109, 111], name="id")
    rewrite_sheet_xml(path, lambda xml: re.sub(r"<v>(1\d\d)<", r"<v>1745102938475610\1<", xml))
    assert list(load_table(path).layout.get_index("id")[:2]) == ["1745102938475610101", "1745102938475610107"]


def test_read_workbook_reads_ods_percentages_and_durations(tmp_path):
    rows = [[{"valuetype": "string", "stringvalue": name} for name in ("share", "wait")]] + [
        [{"valuetype": "percentage", "value": share}, {"valuetype": "time", "timevalue": duration}]
        for share, duration in [(0.07, "PT25H03M10S"), (0.63, "PT01H00M00S"), (0.5, "PT00H01M01.5S")]
    ]
    document, sheet = OpenDocumentSpreadsheet(), Table(name="data")
    for cells in rows:
        sheet.addElement(row := TableRow())
        for attributes in cells:
            row.addElement(cell := TableCell(**attributes))
            cell.addElement(P(text=attributes.get("stringvalue", "")))
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "a.ods")
    assert load_table(tmp_path / "a.ods").values.tolist() == [[7, 90190], [63, 3600], [50, 61.5]]


def test_read_workbook_reads_xlsx_content_under_the_xls_extension(tmp_path):
    pd.DataFrame({"a": OTHER_VALUES}).to_excel(tmp_path / "a.xlsx", index=False)
    assert load_table((tmp_path / "a.xlsx").rename(tmp_path / "a.xls")).values[:, 0].tolist() == OTHER_VALUES
