import pytest

from subspace_lab.io.inference.variables import is_quality_flag_name


@pytest.mark.parametrize(
    "name",
    ["temp_QC", "qc_temp", "temp_flag", "temp quality", "TA_F_MDS_QC", "tempQC", "TempFlag", "QC", "Quality Code"],
)
def test_is_quality_flag_name_accepts_flags(name):
    assert is_quality_flag_name(name)


@pytest.mark.parametrize("name", ["temp", "flagellates", "quality", "quality of life", "qcl", "Qair", 3])
def test_is_quality_flag_name_rejects_measurements(name):
    assert not is_quality_flag_name(name)


def test_is_quality_flag_name_requires_the_column_that_quality_refers_to():
    column_names = ["Temp (C)", "temp quality", "air quality"]
    assert is_quality_flag_name("temp quality", column_names)
    assert not is_quality_flag_name("air quality", column_names)
