"""Judging new rows as they arrive."""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import translate_resource_errors
from ..parameters import ParameterSpec
from .frame_shortcut import FrameShortcut
from .monitor_state import MonitorState
from .new_rows import NewRows, load_new_rows, normalize_new_data
from .ranked_table import RankedTable
lazy from .monitor_files import follow_path
lazy from .monitor_format import write_monitor_state


class Monitor[ResultT]:
    """Judges new rows by a fitted result and by the rows before them. Any batching gives the same scores.

    `Result.create_monitor` and `load_monitor` create it.

    Parameters
    ----------
    state, create_result
        Internal: what the monitor remembers, and the function that wraps each batch as a `Result`.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> data = sl.planted(300, 4)
    >>> monitor = sl.detect(data[:200]).create_monitor()
    >>> bool(monitor.update(data[200:201].assign(x2=50)).flags.item())
    True
    """

    def __init__(self, state: MonitorState, create_result: Callable[[RankedTable], ResultT]) -> None:
        self._state, self._create_result = state, create_result
        self._shortcuts: list[FrameShortcut] = []
        self._lock = threading.RLock()

    @property
    def threshold(self) -> float:
        """The score above which rows are flagged."""
        return self._state.fitted.threshold

    @property
    def row_count(self) -> int:
        """The number of rows so far. A repeated row counts once."""
        return self._state.tracker.row_count

    @property
    def notes(self) -> tuple[str, ...]:
        """How the rows are judged, as sentences. One names the columns that trend or wander."""
        return self._state.stream.model.notes

    @translate_resource_errors("scoring new rows")
    def update(self, rows: Any) -> ResultT:
        """Judge the next rows, in the order in which they are given.

        Parameters
        ----------
        rows : path, array, DataFrame, Series, dict or xarray object
            One or more rows. Columns are matched by name.

        Returns
        -------
        Result
            The result of these rows. A late row is judged by itself, and a repeated one keeps its first score.

        Raises
        ------
        InputError
            If an attribute is absent, or has another unit. The monitor is then unchanged.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 4)
        >>> sl.detect(data[:200]).create_monitor().update(data[200:210]).scores.shape
        (10,)
        """
        with self._lock:
            return self._create_result(self._state.advance(self._load_rows(rows)))

    def follow(
        self, path: str | os.PathLike, stop_event: threading.Event | None = None, *, once: bool = False
    ) -> Iterator[ResultT]:
        """Judge the rows of a growing file, or of a directory's files, as they are written.

        Parameters
        ----------
        path : path
            The file or the directory. Reading resumes where this monitor stopped.
        stop_event : threading.Event, optional
            Setting it ends the iteration.
        once : bool, default False
            Whether to end after the rows that are there now.

        Returns
        -------
        iterator of Result
            One for each batch. Lines and files that cannot be read are logged as warnings.

        Raises
        ------
        InputError
            If the directory does not exist, or if `once` is set and no row can be read.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 4)
        >>> monitor = sl.detect(data[:200]).create_monitor()
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     data[200:].to_csv(f"{directory}/log.csv", index=False)
        ...     [batch.scores.size for batch in monitor.follow(directory, once=True)]
        [100]
        """
        return map(self._create_result, follow_path(self._state, Path(path), stop_event, once))

    def events(self, min_steps: int = 1) -> pd.DataFrame:
        """List the open events, and the latest 10,000 closed ones.

        Parameters
        ----------
        min_steps : int, default 1
            The fewest flagged steps of an event that is listed.

        Returns
        -------
        pandas.DataFrame
            The columns of `Result.events`, the variable that moved `first`, and whether the event is `open` or is a
            `late` row. The index is the number of rows before the event, and never changes.

        Raises
        ------
        InputError
            If `min_steps` is less than 1.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 4)
        >>> monitor = sl.detect(data[:200]).create_monitor()
        >>> batch = monitor.update(data[200:203].assign(x2=50))
        >>> monitor.events()[["first", "steps", "open"]].to_numpy().tolist()
        [['x2', 3, True]]
        """
        min_steps, tracker = ParameterSpec("", int, low=1).validate("min_steps", min_steps), self._state.tracker
        with self._lock:
            events = sorted([*tracker.closed_events, *tracker.open_events.values()], key=lambda event: event.number)
            return self._state.tabulate_events([event for event in events if event.step_count >= min_steps])

    def save(self, path: str | os.PathLike) -> None:
        """Store the monitor and its fitted result in one file, for `load_monitor`.

        Parameters
        ----------
        path : path
            Any name, such as "rig.monitor". The file is replaced in one step.

        Raises
        ------
        InputError
            If `path` is not writable, or holds anything but an earlier monitor.
        DiskFullError
            If there is no space. An earlier file is kept.

        Examples
        --------
        >>> import tempfile
        >>> import subspace_lab as sl
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     sl.detect(sl.planted(200, 4)).create_monitor().save(f"{directory}/rig.monitor")
        """
        with self._lock:
            write_monitor_state(self._state, path)

    def _load_rows(self, data: Any) -> NewRows:
        fitted = self._state.fitted
        if isinstance(data, np.ndarray) and data.ndim == 1 and len(fitted.columns) > 1:
            data = data[None]
        data = normalize_new_data(fitted, data)
        if not isinstance(data, pd.DataFrame):
            return load_new_rows(fitted, data)
        tables = [table for shortcut in self._shortcuts if (table := shortcut.load(data)) is not None]
        if tables:
            return NewRows(data, tables[0], tables[-1])
        rows = load_new_rows(fitted, data)
        tables = [rows.table] if rows.table is rows.table_with_constants else [rows.table, rows.table_with_constants]
        learned = [FrameShortcut.learn(data, table, fitted.categories) for table in tables]
        shortcuts = [shortcut for shortcut in learned if shortcut is not None]
        self._shortcuts = shortcuts if len(shortcuts) == len(tables) else []
        return rows

    def __repr__(self) -> str:
        return f"Monitor: {self.row_count:,} rows so far, {len(self._state.tracker.open_events):,} events open"
