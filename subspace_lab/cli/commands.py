"""The implementation of each `subspace-lab` command."""

import csv
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import detect
from ..errors import InputError
from ..execution.executor import Executor
from ..execution.progress_bar import create_progress_listeners
from ..io.extensions import EXPORTS, GRIDDED_EXTENSIONS, TABLE_EXTENSIONS
from ..io.readers.paths import resolve_input_paths
from ..io.writers.output_paths import REPORT_EXTENSIONS, validate_output_path
from ..registry import methods, outlier_models, resolve_method, resolve_model
from ..results.new_rows import score_new_rows
from ..results.result import Result
from .terminal import format_names, print_events, print_result, print_text
lazy from ..datasets import planted
lazy from ..results.export import export_frame
lazy from ..results.loading import load
lazy from ..results.storage import read_result
lazy from . import monitor

_OUTPUT_EXTENSIONS = {
    "out": EXPORTS,
    "clean": EXPORTS,
    "save": GRIDDED_EXTENSIONS,
    "events": TABLE_EXTENSIONS,
    "report": REPORT_EXTENSIONS,
}


def run_detect(options: Namespace) -> None:
    _validate_outputs(options, options.files)
    keywords = {name: getattr(options, name) for name in ("columns", "label", "by", "sample_dims")}
    result = _run_detection(
        options.files,
        options,
        truth=False if options.truth == "none" else options.truth,
        time=_parse_detected(options.time),
        categories=_parse_detected(options.categories),
        circular=_parse_circular(options.circular),
        missing=_parse_missing(options.missing),
        reading=dict(options.reading) if options.reading else None,
        **keywords,
    )
    _write_outputs(result, options)


def run_demo(options: Namespace) -> None:
    _validate_outputs(options, [])
    data = planted()
    outlier_labels = data.attrs["outliers"]
    groups = "; ".join(map(format_names, data.attrs["subspaces"]))
    print_text(f"{len(outlier_labels)} rows are ordinary in each column, but odd in one of these groups: {groups}.\n")
    result = _run_detection(data, options)
    _write_outputs(result, options)
    print_text("")
    for position in result.ranking(min(options.top, 3)):
        print_text(str(result.explain_at(int(position))))
    found_count = result.top(len(outlier_labels)).index.isin(list(outlier_labels)).sum()
    print_text(f"\n{found_count} of the {len(outlier_labels)} highest scores are planted outliers.")


def run_show(options: Namespace) -> None:
    result = load(options.saved, options.data)
    _validate_outputs(options, [options.saved], result._data.protected_files)
    _write_outputs(result, options)


def run_score(options: Namespace) -> None:
    fitted = read_result(options.saved)
    _validate_outputs(options, [options.saved, *options.files], fitted.protected_files)
    store = _pop_zarr_store(options)
    with Executor(options.scheduler, create_progress_listeners(None)) as executor:
        result = score_new_rows(fitted, options.files, executor, store)
    _write_outputs(Result(result), options)


def run_monitor(options: Namespace) -> None:
    monitor.run_monitor(options)


def run_methods(_: Namespace) -> None:
    for title, catalog in (("--method", methods()), ("--model", outlier_models())):
        for name, cls in catalog.items():
            print_text(f"{title} {name.lower()}: {(cls.__doc__ or name).strip().splitlines()[0]}")
            for parameter, spec in cls.get_parameter_specs().items():
                default = getattr(cls, parameter)
                choices = f" One of {', '.join(spec.choices)}." if spec.choices else ""
                setting = f"{parameter}={str(default).lower()}"
                print_text(f"    {setting:<22} {spec.help}{choices}")


def _run_detection(data: Any, options: Namespace, **keywords: Any) -> Result:
    method, settings = resolve_method(options.method), dict(options.set or ())
    model = resolve_model(options.model, method)
    valid_names = [*method.get_parameter_specs(), *model.get_parameter_specs()]
    method, model = _apply_settings(method, "method", settings), _apply_settings(model, "model", settings)
    if settings:
        raise InputError(
            f"--set: {type(method).__name__} and {type(model).__name__} have no {format_names(settings)}; "
            f"they take {', '.join(valid_names) or 'no parameters'}."
        )
    keywords |= {
        name: getattr(options, name)
        for name in ("seed", "share", "false_alarm_rate", "search_rows", "reference_rows", "checkpoint")
    }
    if options.scale:
        keywords["scale"] = None if options.scale == "none" else options.scale
    keywords["out"] = _pop_zarr_store(options)
    explicit_model = model if options.model or model != method.create_default_model() else None
    return detect(
        data,
        method,
        model=explicit_model,
        client=options.scheduler,
        progress=False if options.quiet else None,
        **keywords,
    )


def _pop_zarr_store(options: Namespace) -> str | None:
    """A Zarr store is written chunk by chunk during the run, which leaves nothing to export afterwards."""
    if not (options.out and options.out.lower().endswith(".zarr")):
        return None
    store, options.out = options.out, None
    return store


def _apply_settings(configured: Any, role: str, settings: dict[str, str]) -> Any:
    """Apply the `settings` that the method or model declares, and remove them from the dict."""
    changes = {}
    for name, spec in configured.get_parameter_specs().items():
        key = f"{role}.{name}" if f"{role}.{name}" in settings else name
        if key in settings:
            changes[name] = _parse_setting(settings.pop(key), spec.kind)
    return replace(configured, **changes)


def _parse_setting(text: str, kind: type) -> Any:
    """Text that cannot be converted is returned unchanged, for the parameter's own validation to reject."""
    literals = {"none": None, "true": True, "false": False}
    if kind is not str and text.lower() in literals:
        return literals[text.lower()]
    with suppress(ValueError):
        return text if kind is bool else kind(text)
    return text


def _parse_detected(names: list[str] | None) -> Any:
    if names is None:
        return "auto"
    return False if names == ["none"] else names


def _parse_circular(arguments: list[str] | None) -> Any:
    if not isinstance(arguments := _parse_detected(arguments), list):
        return arguments
    try:
        return {name: float(period) for name, period in (argument.rsplit("=", 1) for argument in arguments)}
    except ValueError:
        raise InputError(f"--circular takes NAME=PERIOD, such as wind_dir=360, not {','.join(arguments)!r}.") from None


def _parse_missing(arguments: list[str] | None) -> Any:
    if arguments is None:
        return None
    if arguments == ["none"]:
        return []
    sentinels: dict[str, list[str]] = defaultdict(list)
    for argument in arguments:
        name, _, values = argument.rpartition("=")
        sentinels[name] += values.split(",")
    if "" in sentinels and len(sentinels) > 1:
        raise InputError("--missing takes either codes for all columns, or NAME=CODE for some.")
    return sentinels.get("", dict(sentinels))


def _validate_outputs(options: Namespace, input_names: list[str], protected_files: Iterable[Path] = ()) -> None:
    """Validate the output paths before the run, so that a mistyped name costs no work."""
    if getattr(options, "fill", None) and not options.clean:
        raise InputError("--fill has no effect without --clean FILE.")
    inputs = [*protected_files, *(path for name in input_names for path in resolve_input_paths(name))]
    output_names = {option: name for option in _OUTPUT_EXTENSIONS if (name := getattr(options, option, None))}
    targets = {
        validate_output_path(name, inputs, _OUTPUT_EXTENSIONS[option], is_save=option == "save")
        for option, name in output_names.items()
    }
    if len(targets) < len(output_names):
        raise InputError(f"{' and '.join(f'--{option}' for option in output_names)} need a different file each.")


def _write_outputs(result: Result, options: Namespace) -> None:
    # Write the files first, so that a failure in printing cannot lose them.
    for write, name in ((result.save, options.save), (result.export, options.out), (result.report, options.report)):
        if name:
            write(name)
    if options.clean:
        result.export_clean_data(options.clean, options.fill, client=getattr(options, "scheduler", None))
    print_result(result._data, options.top)
    if options.events is not None:
        events = result.events(gap=options.gap, along=options.along, min_steps=max(options.min_steps, 1))
        if options.events:
            export_frame(events, options.events, result.files)
        print_events(events, options.top)
    for row in options.explain or ():
        has_levels = result.get_labels(np.array([0])).nlevels > 1
        label = tuple(next(csv.reader([row], skipinitialspace=True))) if has_levels else row
        print_text(f"\n{result.explain(label)}")
