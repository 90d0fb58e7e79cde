"""A saved monitor: a NumPy .npz archive of plain arrays and one JSON text, without pickle."""

import json
import os
import zipfile
from dataclasses import asdict, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._version import __version__
from ..errors import InputError
from ..io.readers.paths import resolve_input_paths, translate_read_errors
from ..io.writers.atomic import remove_drafts, replace_atomically
from ..io.writers.output_paths import translate_write_errors, validate_output_path
from ..monitoring.baseline import ChartState
from ..monitoring.events import StreamEvent
from ..monitoring.following import FileCursor
from ..monitoring.history import RowHistory
from ..monitoring.summary import AlarmSummary
from .json_codec import UnstorableValueError, decode_value, encode_value
from .monitor_state import MonitorState
from .storage import decode_result, encode_result

MONITOR_FORMAT_VERSION = 1
_SETTINGS_NAME = "monitor_settings"
_LABEL_NAMES = ("start", "end", "peak")


def write_monitor_state(state: MonitorState, path: str | os.PathLike) -> None:
    """Replace `path` atomically, so that a kill leaves the earlier state whole."""
    target = validate_monitor_path(path)
    if state.encoded_fitted is None:
        state.encoded_fitted = encode_result(state.fitted)
    stream, tracker = state.stream, state.tracker
    settings = {
        "format_version": MONITOR_FORMAT_VERSION,
        "package_version": __version__,
        "series": [list(map(_encode_label, key)) for key in stream.series_keys],
        "last_times": stream.last_times,
        "history": [stream.history.row_count, stream.history.forgotten_time],
        "gap": tracker.gap,
        "row_count": tracker.row_count,
        "step_counts": list(tracker.step_counts.items()),
        "events": [_encode_event(event) for event in (*tracker.closed_events, *tracker.open_events.values())],
        "cursors": {name: asdict(cursor) for name, cursor in state.cursors.items()},
        "events_offset": state.events_offset,
    }
    arrays: dict[str, Any] = {
        _SETTINGS_NAME: np.frombuffer(json.dumps(settings).encode(), np.uint8),
        "fitted_result": state.encoded_fitted,
        "history_hashes": stream.history.hashes,
        "history_records": stream.history.records,
        **{name: np.array([getattr(each, name) for each in stream.chart_states]) for name in ChartState._fields},
        **({} if stream.totals_state is None else {"totals": stream.totals_state}),
    }
    with translate_write_errors(path):
        remove_drafts(target)  # of a monitor that was killed while it saved
        with replace_atomically(target) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())


def validate_monitor_path(path: str | os.PathLike) -> Path:
    """Resolve `path`. Only a saved monitor may be replaced."""
    if isinstance(path, str | os.PathLike) and _is_saved_monitor(target := Path(path).expanduser().resolve()):
        return target
    target = validate_output_path(path)
    if target.exists() and (target.is_dir() or target.stat().st_size):
        raise InputError(f"{os.fspath(path)!r} holds something other than a saved monitor; choose another name.")
    return target


def read_monitor_state(path: str | os.PathLike) -> MonitorState:
    file_path = resolve_input_paths(path)[0]
    with translate_read_errors(file_path.name, "a saved monitor"):
        if not _is_saved_monitor(file_path):
            raise InputError("It is not a saved monitor; those are written by monitor.save, or by --state.")
        with np.load(file_path, allow_pickle=False) as archive:
            arrays = dict(archive)
        settings = json.loads(arrays[_SETTINGS_NAME].tobytes())
        if (version := settings["format_version"]) > MONITOR_FORMAT_VERSION:
            raise InputError(
                f"It has format {version}, from subspace_lab {settings['package_version']}; upgrade to read it."
            )
        state = MonitorState.create(decode_result(arrays["fitted_result"]), settings["gap"])
        stream, tracker = state.stream, state.tracker
        stream.series_keys = {tuple(map(_decode_label, key)): index for index, key in enumerate(settings["series"])}
        stream.last_times, stream.totals_state = settings["last_times"], arrays.get("totals")
        stream.chart_states = list(map(ChartState, *(arrays[name] for name in ChartState._fields), strict=True))
        stream.history = RowHistory(arrays["history_hashes"], arrays["history_records"], *settings["history"])
        tracker.row_count, tracker.step_counts = settings["row_count"], dict(settings["step_counts"])
        events = list(map(_decode_event, settings["events"]))
        tracker.closed_events.extend(event for event in events if not event.is_open)
        tracker.open_events = {event.series_index: event for event in events if event.is_open}
        cursors = {name: FileCursor(**fields) for name, fields in settings["cursors"].items()}
    return replace(
        state, cursors=cursors, events_offset=settings["events_offset"], encoded_fitted=arrays["fitted_result"]
    )


def _is_saved_monitor(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{_SETTINGS_NAME}.npy" in archive.namelist()


def _encode_event(event: StreamEvent) -> dict[str, Any]:
    summary = [event.summary.columns, event.summary.counts.tolist(), event.summary.size_sums.tolist()]
    return vars(event) | {name: _encode_label(getattr(event, name)) for name in _LABEL_NAMES} | {"summary": summary}


def _decode_event(encoded: dict[str, Any]) -> StreamEvent:
    columns, counts, size_sums = encoded["summary"]
    labels = {name: _decode_label(encoded[name]) for name in _LABEL_NAMES}
    return replace(
        StreamEvent(**encoded | labels), summary=AlarmSummary(columns, np.array(counts), np.array(size_sums))
    )


def _encode_label(label: Any) -> Any:
    """A label of a type that JSON has no tag for, such as a date of another calendar, becomes its text."""
    if isinstance(label, pd.Timestamp):
        zone: tzinfo | None = label.tz
        return {"timestamp": label.isoformat(), "unit": label.unit, "zone": getattr(zone, "key", None)}
    if isinstance(label, pd.Timedelta):
        return {"duration": label.isoformat()}
    try:
        return encode_value(label)
    except UnstorableValueError:
        return str(label)


def _decode_label(encoded: Any) -> Any:
    match encoded:
        case {"timestamp": text, "unit": unit, "zone": zone}:
            timestamp = pd.Timestamp(text).as_unit(unit)
            return timestamp if zone is None else timestamp.tz_convert(zone)
        case {"duration": text}:
            return pd.Timedelta(text)
    return decode_value(encoded)
