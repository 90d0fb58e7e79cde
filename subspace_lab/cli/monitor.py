"""The command `monitor`: following files, and writing each event once when it opens and once when it closes."""

import json
import logging
import math
import os
import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.writers.output_paths import translate_write_errors, validate_output_path
from ..results.monitor_files import follow_path
from ..results.monitor_format import read_monitor_state, validate_monitor_path, write_monitor_state
from ..results.monitor_state import MonitorState
from ..results.storage import read_result
from .terminal import remove_control_characters

_SAVE_INTERVAL_SECONDS = 5
_EVENT_EXTENSIONS = (".jsonl", ".ndjson")


def run_monitor(options: Namespace) -> None:
    fitted, path = read_result(options.saved), Path(options.path).expanduser()
    inputs = [Path(options.saved), *([] if path.is_dir() else [path]), *fitted.files]
    events_path = validate_output_path(options.events, inputs, _EVENT_EXTENSIONS) if options.events else None
    state_name = options.state or (f"{events_path}.monitor" if events_path else None)
    state_path = validate_monitor_path(state_name) if state_name else None
    if state_path is not None and state_path == events_path:
        raise InputError("--events and --state need a different file each.")
    if state_path is not None and state_path.exists() and state_path.stat().st_size:
        state = read_monitor_state(state_path)
        if not np.array_equal(state.fitted.row_scores, fitted.origin.row_scores, equal_nan=True):
            raise InputError(f"{state_name!r} belongs to another result; delete it, or choose another --state.")
        state.tracker.gap = state.tracker.gap if options.gap is None else options.gap
    else:
        state = MonitorState.create(fitted, options.gap or 0)
        state.events_offset = events_path.stat().st_size if events_path and events_path.exists() else 0
    writer = _EventWriter(state, events_path)
    for note in state.stream.model.notes:
        print(remove_control_characters(note), file=sys.stderr)

    def save_state() -> None:
        if state_path is not None:
            write_monitor_state(state, state_path)

    save_state()
    excluded_paths = [each for each in (events_path, state_path, Path(options.saved).resolve()) if each is not None]
    save_time = time.monotonic()
    with _stop_on_signals() as stop_event, _print_warnings():
        for _ in follow_path(state, path, stop_event, options.once, excluded_paths):
            line_count = writer.write_changes()
            # What was written to a file is found again after a kill, but what was printed is not.
            if (line_count and events_path is None) or time.monotonic() - save_time > _SAVE_INTERVAL_SECONDS:
                save_state()
                save_time = time.monotonic()
        save_state()


@dataclass
class _EventWriter:
    state: MonitorState
    path: Path | None
    _written_keys: set[tuple[int, bool]] = field(default_factory=set)  # of lines that must not be written again

    def __post_init__(self) -> None:
        self._written_keys = {(event.number, True) for event in self.state.tracker.open_events.values()}
        if self.path is None or not self.path.exists():
            return
        with translate_write_errors(self.path), self.path.open("r+b") as file:
            file.seek(min(self.state.events_offset, self.path.stat().st_size))
            for line in file.readlines():  # written after the state was last saved
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                elif (key := _read_key(line)) is not None:
                    self._written_keys.add(key)

    def write_changes(self) -> int:
        """Write the events that the last batch opened or closed, and return their number."""
        changed_events = self.state.changed_events
        events = [
            event
            for event in changed_events
            if {(event.number, event.is_open), (event.number, False)}.isdisjoint(self._written_keys)
        ]
        for event in changed_events:
            if event.is_open:
                self._written_keys.add((event.number, True))
            else:
                self._written_keys -= {(event.number, True), (event.number, False)}
        records = self.state.tabulate_events(events).reset_index().to_dict("records") if events else []
        text = "".join(json.dumps(_convert_record(record), default=str) + "\n" for record in records)
        if self.path is None:
            print(text, end="", flush=True)
        elif text or not self.path.exists():
            with translate_write_errors(self.path), self.path.open("ab") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
        if self.path is not None and all(is_open for _, is_open in self._written_keys):
            self.state.events_offset = self.path.stat().st_size
        return len(events)


def _read_key(line: bytes) -> tuple[int, bool] | None:
    try:
        record = json.loads(line)
        return int(record["event"]), bool(record["open"])
    except ValueError, KeyError, TypeError:
        return None


def _convert_record(record: dict) -> dict[str, Any]:
    return {str(name): _convert_value(value) for name, value in record.items()}


def _convert_value(value: Any) -> Any:
    """JSON has no dates, NaN or infinity."""
    if value is pd.NaT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM end the command between two batches, when the state can be saved."""
    stop_event, is_main_thread = threading.Event(), threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    handlers = {number: signal.signal(number, lambda *_: stop_event.set()) for number in numbers}
    try:
        yield stop_event
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print("subspace-lab:", remove_control_characters(record.getMessage()), file=sys.stderr)


@contextmanager
def _print_warnings() -> Iterator[None]:
    logger, handler = logging.getLogger("subspace_lab"), _WarningHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
