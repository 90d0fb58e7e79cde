"""A full disk and exhausted memory, through the functions and the command."""

import resource

import pytest

import subspace_lab as sl
from subspace_lab.cli import parser
from subspace_lab.errors import translate_resource_errors
from subspace_lab.pipeline import job


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".parquet", ".nc", ".zarr"])
def test_export_raises_disk_full_error_at_file_size_limit(extension, tmp_path):
    result = sl.detect(sl.planted(3000, 3), "fullspace")
    result.export(path := tmp_path / f"out{extension}")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, hard_limit))
    try:
        with pytest.raises(sl.DiskFullError, match="No disk space"):
            result.export(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("error", "error_type", "exit_status"),
    [(MemoryError(), sl.OutOfMemoryError, 4), (OSError(28, "No space left"), sl.DiskFullError, 3)],
)
def test_detect_and_command_report_resource_errors(error, error_type, exit_status, monkeypatch, capsys):
    def raise_error(*arguments, **keywords):
        raise RuntimeError("wrapped by a library") from error

    monkeypatch.setattr(job, "load_table", raise_error)
    with pytest.raises(error_type):
        sl.detect("in.csv")
    with pytest.raises(error_type):
        sl.submit("in.csv").result()
    assert parser.run(["demo"]) == exit_status
    assert capsys.readouterr().err.count("\n") == 1


def test_translate_resource_errors_ignores_error_that_caller_handles():
    try:
        raise MemoryError
    except MemoryError:
        with pytest.raises(sl.InputError), translate_resource_errors("testing"):
            raise sl.InputError("bad input") from None
