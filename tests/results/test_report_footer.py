"""The footer of the HTML report."""

import pytest

import subspace_lab as sl


@pytest.mark.slow
def test_report_footer_uses_the_prose_name_of_the_method(tmp_path):
    report_path = tmp_path / "report.html"
    sl.detect(sl.planted(200, 4), sl.FourS(), progress=False).report(report_path)
    footer = report_path.read_text(encoding="utf-8").partition("<footer>")[2].partition("</footer>")[0]
    assert "with 4S(" in footer
    assert "FourS" not in footer
