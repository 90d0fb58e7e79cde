"""Feeding a monitor from files as they change."""

import logging
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
lazy import watchfiles

from ..data.table import Table
from ..errors import InputError
from ..monitoring.following import FileFollower, Loaded
from ..pipeline.scored_table import ScoredTable
from .monitor_state import MonitorState
from .new_rows import NewRows, load_new_rows
from .ranked_table import RankedTable

_LOGGER = logging.getLogger("subspace_lab")
_POLL_MILLISECONDS = 1000  # network file systems send no notifications
_DEBOUNCE_MILLISECONDS = 300


def follow_path(
    state: MonitorState, path: Path, stop_event: threading.Event | None, once: bool, excluded_paths: Iterable[Path] = ()
) -> Iterator[RankedTable]:
    """Yield the result of each batch. The state is consistent, and may be saved, whenever one is yielded."""
    path = path.expanduser().resolve()
    if not (path if once else path.parent).exists():
        raise InputError(f"There is no file or directory {str(path)!r}; check its name.")
    options = state.fitted.load_options
    # The last line of a growing file is no footer.
    fitted = replace(
        state.fitted, load_options=options | {"reading": {**(options.get("reading") or {}), "footer": False}}
    )
    follower = FileFollower(path, state.cursors, partial(_load_rows, state, fitted), frozenset(excluded_paths))
    for _ in _wait_for_changes(path if path.is_dir() else path.parent, stop_event, once):
        for rows in follower.read_new_rows():
            yield state.advance(rows)
            if stop_event is not None and stop_event.is_set():
                return
    if once:
        for name in follower.list_unfinished_files():
            _LOGGER.warning("%s: the last line has no line end yet, so it was not read.", name)
        if follower.errors and not state.tracker.row_count:
            raise next(iter(follower.errors.values()))


def _wait_for_changes(directory: Path, stop_event: threading.Event | None, once: bool) -> Iterator[object]:
    yield None
    if not once:
        yield from watchfiles.watch(
            directory,
            watch_filter=None,
            debounce=_DEBOUNCE_MILLISECONDS,
            stop_event=stop_event,
            rust_timeout=_POLL_MILLISECONDS,
            yield_on_timeout=True,
            recursive=False,
        )


def _load_rows(state: MonitorState, fitted: ScoredTable, path: Path, skipped_count: int) -> Loaded[NewRows]:
    """Load all of a file into memory, so that a damaged one fails here."""
    rows, timeline = load_new_rows(fitted, path), state.stream.model.timeline
    row_count = len(rows.table.values)
    timeline.read_times(rows.table.layout)  # rejects a time column that is text
    # A file that is read whole may have been replaced. Its times tell which rows are repeated.
    is_whole_series = timeline.time_name is not None and str(path) in state.cursors
    if is_whole_series or row_count < skipped_count or len(rows.table.layout.dims) > 1:
        skipped_count = 0
    if row_count == skipped_count:
        return Loaded(None, row_count)
    tables = (_drop_first_rows(table, skipped_count) for table in (rows.table, rows.table_with_constants))
    return Loaded(NewRows(None, *tables), row_count)


def _drop_first_rows(table: Table, count: int) -> Table:
    layout = table.layout
    if count:
        coords = layout.coords.to_dataset().isel({layout.dims[0]: slice(count, None)}, missing_dims="ignore").coords
        layout = replace(layout, shape=(layout.shape[0] - count,), coords=coords)
    groups = None if table.groups is None else np.asarray(table.groups[count:])
    return replace(table, values=np.asarray(table.values[count:]), groups=groups, layout=layout, files=())
