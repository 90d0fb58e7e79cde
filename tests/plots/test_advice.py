"""Advice without Python keywords."""

import pytest

import subspace_lab as sl
from subspace_lab.plots.advice import remove_keyword_advice


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass missing=[] if it is a measurement.", "Set “Missing-value codes” to none if it is a measurement."),
        ("Name the attributes with columns=.", "Name the attributes with the setting “Columns”."),
        ("by=[] compares all rows.", "“Compare within” set to none compares all rows."),
        ("The column 'time=0' is constant.", "The column 'time=0' is constant."),
        ("Otherwise pass client=False.", "Otherwise choose the embedded cluster under “Compute”."),
        ("not in columns=", "left out"),
    ],
)
def test_remove_keyword_advice_names_the_setting(message, expected):
    assert remove_keyword_advice(message) == expected


@pytest.mark.slow
def test_report_names_settings_and_no_keywords(tmp_path):
    frame = sl.planted(200, 4)
    frame.loc[:9, "x0"] = -9999
    sl.detect(frame, "fullspace").report(tmp_path / "report.html")
    assert "Set “Missing-value codes” to none" in (tmp_path / "report.html").read_text(encoding="utf-8")
