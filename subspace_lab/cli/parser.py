"""The command `subspace-lab`: its arguments. Nothing heavy is imported before a command needs it."""

import argparse
import csv
import gc
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from .._version import __version__
from ..errors import DiskFullError, InputError, OutOfMemoryError, ResourceError, translate_resource_errors
from ..io.extensions import EXPORTS
from ..io.read_options import READING
lazy from . import commands
lazy from .lab import start_lab

# The first matching type gives the exit status.
_EXIT_STATUSES = {InputError: 2, DiskFullError: 3, OutOfMemoryError: 4, ResourceError: 1, ConnectionError: 1}


def main() -> int:
    # Collecting garbage among the imported libraries, and again on exit, takes a third of a small run.
    gc.set_threshold(50_000)
    try:
        return run(sys.argv[1:])
    finally:
        gc.freeze()


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        parser = _build_parser()
        options, unknown_arguments = parser.parse_known_args(_attach_negative_sentinels(arguments))
        if options.command == "lab":
            start_lab(options.file, unknown_arguments)
            return 0
        if unknown_arguments:
            parser.error(f"unrecognized arguments: {' '.join(unknown_arguments)}")
        with translate_resource_errors(f"running {options.command!r}"):
            getattr(commands, f"run_{options.command}")(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        _discard_stdout()
    except (InputError, ResourceError, ConnectionError) as error:
        print("subspace-lab:", " ".join(str(error).splitlines()), file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # standard output is on the full disk
            _discard_stdout()
        return next(status for error_type, status in _EXIT_STATUSES.items() if isinstance(error, error_type))
    except KeyboardInterrupt:
        print("subspace-lab: interrupted.", file=sys.stderr)
        return 130
    return 0


def _discard_stdout() -> None:
    """Prevent a second error when the interpreter flushes standard output on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _attach_negative_sentinels(arguments: Sequence[str]) -> list[str]:
    """Join a value such as "-1,-2" or "-1e30" to --missing, or argparse would parse it as an option."""
    joined_arguments: list[str] = []
    for argument in arguments:
        if joined_arguments[-1:] == ["--missing"] and re.match(r"-[0-9.]", argument):
            joined_arguments[-1] += f"={argument}"
        else:
            joined_arguments.append(argument)
    return joined_arguments


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="subspace-lab", description="Find outliers hidden in a few columns of wide data.")
    parser.add_argument("--version", action="version", version=f"subspace-lab {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, help: str, **keywords: Any) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=help, description=help, allow_abbrev=False, **keywords)

    options = "\n".join(f"  {name:<11}{help}" for name, help in READING.items())
    detect = add_command(
        "detect",
        "Score every row of a file, and name the columns in which it is odd.",
        epilog=f"reading options:\n{options}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    detect.add_argument("files", nargs="+", metavar="FILE", help="CSV, JSONL, Excel, Parquet, ARFF, NetCDF or Zarr")
    _add_data_options(detect)
    _add_method_options(detect)
    _add_output_options(detect)

    demo = add_command("demo", "Run on generated data with planted outliers.")
    _add_method_options(demo)
    _add_output_options(demo)

    score = add_command("score", "Score a new file against a saved result.")
    score.add_argument("saved", metavar="RESULT", help="a file written by --save")
    score.add_argument("files", nargs="+", metavar="FILE")
    score.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler's address or file")
    _add_output_options(score)

    monitor = add_command("monitor", "Follow a growing file or a directory, and write its events as JSON Lines.")
    monitor.add_argument("saved", metavar="RESULT", help="a file written by --save")
    monitor.add_argument("path", metavar="PATH", help="a file that grows, or a directory that gains files")
    monitor.add_argument("--events", "--out", metavar="FILE", help="append to this .jsonl file (default: print)")
    monitor.add_argument("--state", metavar="FILE", help="resume from this file (default: that of --events + .monitor)")
    monitor.add_argument("--gap", type=_parse_count, metavar="N", help="unflagged steps that an event may span")
    monitor.add_argument("--once", action="store_true", help="stop after the rows that are there now")

    show = add_command("show", "Print, explain or export a saved result.")
    show.add_argument("saved", metavar="RESULT", help="a file written by --save")
    show.add_argument("--data", metavar="FILE", help="the original file, for rows that the result does not hold")
    _add_output_options(show)

    add_command("methods", "List the methods and models, with their parameters.")
    lab = add_command("lab", "Open the workbench in JupyterLab. Options such as --port=8890 go to JupyterLab.")
    lab.add_argument("file", nargs="?", metavar="FILE")
    return parser


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data (NAMES are separated by commas)").add_argument
    names: dict[str, Any] = {"type": _parse_names, "action": "extend", "metavar": "NAMES"}
    add("--columns", **names, help="the attributes (default: every measured column)")
    add("--label", **names, help="what names a row")
    add("--by", **names, help="compare rows within these groups, such as position or time.month")
    add("--time", **names, help="the column of times, the columns of its parts, or 'none' (default: detected)")
    add("--categories", **names, help="the categorical attributes, or 'none' (default: detected)")
    add("--circular", **names, help="the angles as NAME=PERIOD, or 'none' (default: detected)")
    add("--sample-dims", **names, help="for NetCDF and Zarr, the dimensions whose cells are the rows")
    add("--truth", metavar="NAME", help="the column of known outliers, or 'none'")
    add("--missing", action="append", metavar="[NAME=]CODE", help="a missing-value code, or 'none'; may be repeated")
    add("--reading", type=_parse_pair, action="append", metavar="KEY=VALUE", help="see below; may be repeated")


def _add_method_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("method ('subspace-lab methods' lists the choices)").add_argument
    add("--method", default="auto", metavar="M", help="how subspaces are found (default: auto)")
    add("--model", metavar="M", help="how rows are scored in them (default: the method's own)")
    add("--set", type=_parse_pair, action="append", metavar="KEY=VALUE", help="a parameter, such as alpha=0.2 or k=20")
    add("--scale", choices=("minmax", "robust", "none"), help="default: the method's own")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--share", type=float, metavar="S", help="the share of rows to flag (default: the scores decide)")
    add("--false-alarm-rate", type=float, metavar="R", help="the fraction of ordinary rows that may be flagged")
    add("--search-rows", type=int, metavar="N", help="how many rows the search looks at")
    add("--reference-rows", type=int, metavar="N", help="how many rows each row is scored against")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler's address or file (default: this machine's cores)")
    add("--checkpoint", metavar="DIRECTORY", help="a directory from which a killed run resumes")
    add("--quiet", action="store_true", help="show no progress")


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--top", type=_parse_count, default=10, metavar="N", help="rows to print (default: 10)")
    add("--explain", action="append", metavar="ROW", help="say why the row with this label is odd; may be repeated")
    add("--out", metavar="FILE", help=f"write every row's score: {', '.join(EXPORTS)}")
    add("--report", metavar="FILE", help="write one HTML page that works offline")
    add("--clean", metavar="FILE", help="write the input without its flagged cells, in any format of --out")
    add("--fill", choices=("predicted",), help="with --clean, replace those cells by their predicted values")
    add("--save", metavar="FILE", help="store the result, for 'score' and 'show': .nc, .zarr")
    add("--events", nargs="?", const="", metavar="FILE", help="merge flagged time steps; print them, or write a table")
    add("--gap", type=_parse_count, default=0, metavar="N", help="unflagged steps that an event may span (default: 0)")
    add("--min-steps", type=_parse_count, default=1, metavar="N", help="leave out events of fewer steps (default: 1)")
    add("--along", metavar="NAME", help="the label along which events run (default: the time)")


def _parse_names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True), [])


def _parse_pair(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _parse_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)
