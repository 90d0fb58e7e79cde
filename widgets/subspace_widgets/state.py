"""The state that all panels observe, and the background threads that change it."""

import threading
import time
from collections.abc import Callable, Collection, Hashable
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import subspace_lab as sl

from .cluster_monitor import ClusterMonitor, ClusterStatus
from .follower import Follower, FollowStatus
from .overview import Overview
from .previews import adjust_columns, load_saved_result, preview_readable_columns
from .request import LOAD_OPTIONS, RunRequest, remove_columns
from .sources import DataSource, to_data_source

_PROGRESS_INTERVAL_SECONDS = 0.125  # the Jupyter server drops messages that exceed its rate limit
_ROLE_OPTIONS = ("label", "by", "time", "truth")  # they decide which columns can be attributes

type StartRun = Callable[[sl.Connection], sl.Run]
type Observer = Callable[[set[str]], None]


class State:
    """The settings, the run and the result that linked panels share.

    Read the attributes directly, but set them through `change`, which notifies the panels.

    Parameters
    ----------
    data : path, DataFrame, array, xarray object or subspace_lab.Result, optional
        The data to open, or a finished result to display.
    method : str, class or instance, default "auto"
        The subspace search method, as in `subspace_lab.detect`.
    model : str, class or instance, optional
        The outlier model. By default, the method's own.
    client : optional
        The Dask cluster, as in `subspace_lab.connect`. By default, the notebook's client or an embedded cluster.
    **options
        Further keywords of `subspace_lab.detect`.

    Attributes
    ----------
    source : DataSource or None
        The selected data.
    preview : subspace_lab.Preview, subspace_lab.Result, Exception or None
        The outcome of reading `source`, which may be a saved result; None while it is being read.
    partial_preview : subspace_lab.Preview or None
        If `preview` is the error of a column that cannot be parsed, the preview of the other columns.
    method, model, options
        The arguments of the next run.
    cluster_status : ClusterStatus
        The workers of the connected cluster, or the connection error.
    suggested_address : str
        The scheduler that a restored notebook last used, until the user connects to a cluster.
    busy : bool
        Whether a run is in progress.
    is_closed : bool
        Whether `close` was called.
    progress : subspace_lab.Progress
        The progress of the current or last run.
    error : Exception or None
        The error of the last run.
    result : subspace_lab.Result or None
        It changes with each new result, and when the threshold moves or a row is reviewed.
    overview : Overview or None
        The rows to display. It changes only with each new result.
    row : int or None
        The position of the explained row.
    selection : tuple of int
        The positions of the selected rows.
    subspace : tuple
        The attribute names of the selected subspace.
    follow_status : FollowStatus or None
        The rows and events of the file that is being followed, or was followed last.
    notice : str
        A message about `result` from the workbench itself.
    review_history : tuple
        For each verdict that can be undone, the row's position and its previous verdict and note.
    event : pandas.Series or None
        The line of `Result.events` that was clicked last.
    clustering, comparison
        The results of the Clusters and Compare panels, or None.

    Raises
    ------
    subspace_lab.InputError
        If `method` or `model` is an unknown name.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ExplanationPanel, RowsPanel, State
    >>> state = State(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    >>> panels = [RowsPanel(state), ExplanationPanel(state)]
    >>> state.change(row=7)  # both panels now show row 7
    """

    source: DataSource | None = None
    preview: sl.Preview | sl.Result | Exception | None = None
    partial_preview: sl.Preview | None = None
    suggested_address = ""
    cluster_status = ClusterStatus()
    busy = False
    is_closed = False
    progress = sl.Progress()
    error: Exception | None = None
    result: sl.Result | None = None
    overview: Overview | None = None
    row: int | None = None
    selection: tuple[int, ...] = ()
    subspace: tuple = ()
    follow_status: FollowStatus | None = None
    notice = ""
    review_history: tuple[tuple[int, str | None, str], ...] = ()
    event: pd.Series | None = None
    clustering: sl.Clustering | None = None
    comparison: sl.Comparison | None = None

    def __init__(
        self, data: Any = None, method: Any = "auto", *, model: Any = None, client: Any = None, **options: Any
    ) -> None:
        self.method = _resolve_instance("method", method, sl.methods())
        self.model = _resolve_instance("model", model, sl.outlier_models())
        self.options = options
        self.validators: list[Callable[[], Exception | None]] = []  # added by forms; an error prevents a run
        self.cluster_monitor = ClusterMonitor(client, self._on_cluster_status)
        self.lock = threading.RLock()
        self._observers: dict[Observer, Collection[str]] = {}
        self._threads: list[threading.Thread] = []
        self._task_thread: threading.Thread | None = None
        self._cancel_requested = threading.Event()
        self._preview_lock = threading.Lock()
        self._latest_load_options: dict[str, Any] | None = None
        self._options_of_columns: dict[str, Any] = {}  # the options that were set when `columns` was chosen
        self._preview_thread: threading.Thread | None = None
        self._source_fingerprint: Any = None
        self._follower: Follower | None = None
        self._draft_notes: dict[int | None, str] = {}  # of rows that have no verdict yet
        self._category_names: Collection[Hashable] = ()  # of the last valid preview
        if isinstance(data, sl.Result):
            self.set_result(data)
        elif data is not None:
            self.open_data(data, **options)

    @property
    def call(self) -> str:
        """The Python code that reproduces `result`; empty for a result that was passed in."""
        if not (self.result and self.overview and self.overview.request):
            return ""
        code = self.overview.request.generate_code()
        if self.result.threshold != self.overview.initial_threshold:
            code += f"\nresult = result.with_threshold({self.result.threshold!r})"
        return code

    @property
    def uses_categories(self) -> bool:
        """Whether `method` and `model` take categories as attributes. Other methods leave them out."""
        if not isinstance(self.method, sl.Method):
            return False
        return self.method.handles_column_types(
            self.method.create_default_model() if self.model is None else self.model
        )

    def add_observer(self, attribute_names: Collection[str], observer: Observer) -> None:
        """Register a function that is called after changes.

        Parameters
        ----------
        attribute_names : collection of str
            The attributes to observe.
        observer : callable
            It is called once for each `change` that sets any of them, with the set of their names.
        """
        with self.lock:
            self._observers[observer] = attribute_names

    def remove_observer(self, observer: Observer) -> None:
        """Unregister `observer`, if it is registered.

        Parameters
        ----------
        observer : callable
            A function that was passed to `add_observer`.
        """
        with self.lock:
            self._observers.pop(observer, None)

    def change(self, **new_values: Any) -> None:
        """Set attributes atomically, and notify their observers. It can be called from any thread.

        Parameters
        ----------
        **new_values
            The attributes to set, such as ``row=7``.
        """
        with self.lock:
            vars(self).update(new_values)
            for observer, attribute_names in list(self._observers.items()):
                if changed := new_values.keys() & attribute_names:
                    observer(changed)

    def open_data(self, data: Any, **options: Any) -> None:
        """Select other data, and read its preview in the background.

        Parameters
        ----------
        data : path, DataFrame, array or xarray object
            The data for the next run.
        **options
            Keywords of `subspace_lab.detect`. Those that described the previous data, such as `columns`, are reset.
        """
        run_options = {name: value for name, value in self.options.items() if name not in LOAD_OPTIONS}
        self._options_of_columns = options
        self._start_preview(to_data_source(data), run_options | options)

    def reload_preview(self) -> None:
        """Read the data again with the same options, after it has changed."""
        if self.source:
            self._start_preview(self.source, self.options)

    def set_options(self, **new_options: Any) -> None:
        """Set keywords for the next run, and read the preview again if they affect it.

        Parameters
        ----------
        **new_options
            Keywords of `subspace_lab.detect`. None restores a keyword's default.
        """
        options = {name: value for name, value in self.options.items() if name not in new_options}
        options |= {name: value for name, value in new_options.items() if value is not None}
        if "columns" in new_options:
            self._options_of_columns = options
        if self.source and new_options.keys() & LOAD_OPTIONS:
            self._start_preview(self.source, options)
        else:
            self.change(options=options, error=None)

    def connect(self, target: Any) -> None:
        """Leave the current cluster, and connect to another in the background.

        Parameters
        ----------
        target
            The argument of `subspace_lab.connect`. A failure is reported in `cluster_status.error`.
        """
        with self.lock:
            self.cluster_monitor.stop()
            if target != "":
                self.suggested_address = ""
            new_monitor = ClusterMonitor(target, self._on_cluster_status)
            self.change(cluster_monitor=new_monitor, cluster_status=ClusterStatus(), error=None)
            self._start_thread(self.cluster_monitor)

    def ensure_connected(self) -> None:
        """Connect to the cluster, unless a connection exists or is being made."""
        with self.lock:
            if not self.cluster_monitor.is_alive() or self.cluster_status.error:
                run_error = self.error
                self.connect(self.cluster_monitor.target)
                self.change(error=run_error)

    def run(self, request: RunRequest | None = None) -> None:
        """Start a run in the background. A failure is stored in `error`, and raised by `wait`.

        Parameters
        ----------
        request : RunRequest, optional
            The data and settings to run. By default, `method` runs on `source`.
        """
        with self.lock:
            if request is None and (error := self._find_settings_error()):
                self.change(error=error)
                return
            if request is None and self.source and self.source.get_fingerprint() != self._source_fingerprint:
                self.reload_preview()
            pending_thread = self._preview_thread if request is None and self._are_columns_stale() else None
            requests = [request or self._create_request()]

            def submit_request(connection: sl.Connection) -> sl.Run:
                if pending_thread:  # it is adjusting `columns` to a change of roles
                    pending_thread.join()
                    requests.append(self._create_request())
                return requests[-1].submit(connection)

            self.start_task(submit_request, lambda result: self.set_result(result, requests[-1], self.progress.elapsed))

    def start_task(self, start_run: StartRun, on_result: Callable[[Any], None]) -> None:
        """Execute a run on a background thread, with progress and cancellation. It does nothing while `busy`.

        Parameters
        ----------
        start_run : callable
            It takes the `subspace_lab.Connection`, and returns a `subspace_lab.Run`.
        on_result : callable
            It is called on that thread with the run's result.
        """
        with self.lock:
            if not self.busy:
                self._cancel_requested.clear()
                self.ensure_connected()
                self.change(busy=True, error=None, progress=sl.Progress())
                self._task_thread = self.run_in_thread("task", lambda: self._execute_task(start_run, on_result))

    def cancel(self) -> None:
        """Request that the current run stop, without waiting for it."""
        self._cancel_requested.set()

    def wait(self, timeout: float | None = None) -> None:
        """Wait until the run has ended and the panels are drawn.

        Parameters
        ----------
        timeout : float, optional
            The maximum time to wait, in seconds. By default, there is no limit.

        Raises
        ------
        TimeoutError
            If the run is still in progress after `timeout`.
        Exception
            The run's own error, such as `subspace_lab.InputError` or `subspace_lab.Cancelled`.
        """
        # Without a run, the result may come from a saved file that is still being read.
        if awaited_thread := self._task_thread or self._preview_thread:
            awaited_thread.join(timeout)
        if self.busy:
            raise TimeoutError(f"The run did not end within timeout={timeout} s.")
        if self.error:
            raise self.error

    def set_result(
        self, result: sl.Result, request: RunRequest | None = None, elapsed_seconds: float | None = None
    ) -> None:
        """Display a result, with its top row and its best subspace selected.

        Parameters
        ----------
        result : subspace_lab.Result
            The result to display.
        request : RunRequest, optional
            The settings that produced it. Without them, `call` is empty.
        elapsed_seconds : float, optional
            The duration of the run.
        """
        self._draft_notes = {}
        self.stop_following()  # it judged rows against the previous result
        self.change(
            result=result,
            notice="",
            review_history=(),
            overview=Overview(result, request, elapsed_seconds),
            row=int(result.ranking(1)[0]),
            selection=(),
            event=None,
            clustering=None,
            comparison=None,
            subspace=next(iter(result.subspaces["attributes"]), ()),
        )

    def select_rows(self, positions: Any) -> None:
        """Replace the selection.

        Parameters
        ----------
        positions : array-like of int
            The zero-based positions of the rows to select.
        """
        selection = tuple(np.unique(np.asarray(positions, int)).tolist())
        if selection != self.selection:
            self.change(selection=selection)

    def get_review(self) -> tuple[str | None, str]:
        """Look up the review of the current row.

        Returns
        -------
        tuple
            Its verdict or None, and its note.
        """
        assert self.result
        reviews = self.result.reviews
        row_reviews = reviews[reviews["position"] == self.row].fillna({"note": ""})
        if row_reviews.empty:
            return None, self._draft_notes.get(self.row, "")
        return row_reviews["verdict"].item(), row_reviews["note"].item()

    def review_row(self, verdict: str) -> None:
        """Give the current row a verdict, and go to the next unreviewed row, within the selection if there is one.

        Parameters
        ----------
        verdict : {"ok", "outlier"}
            As for `Result.mark_rows`.
        """
        assert self.result and self.row is not None
        previous_verdict, note = self.get_review()
        result = self.result.mark_rows_at([self.row], verdict, note)
        if self.selection:
            candidates = np.setdiff1d(self.selection, result.reviews["position"])
            next_positions = candidates[np.argsort(-np.asarray(result.row_scores[candidates]), kind="stable")]
        else:
            next_positions = result.ranking(1, reviewed=False)
        self.change(
            result=result,
            row=int(next_positions[0]) if len(next_positions) else self.row,
            review_history=(*self.review_history, (self.row, previous_verdict, note)),
        )

    def set_review_note(self, note: str) -> None:
        """Set the note of the current row. If the row has no verdict, the note is recorded with its first one.

        Parameters
        ----------
        note : str
            Any text; empty to remove the note.
        """
        assert self.result
        self._draft_notes[self.row] = note
        if verdict := self.get_review()[0]:
            self.change(result=self.result.mark_rows_at([self.row], verdict, note))

    def undo_review(self) -> None:
        """Restore the review that the last verdict replaced, and return to its row."""
        if self.result and self.review_history:
            position, verdict, note = self.review_history[-1]
            result = self.result.mark_rows_at([position], verdict, note if verdict else None)
            self.change(result=result, row=position, review_history=self.review_history[:-1])

    def follow(self, path: str) -> None:
        """Judge the new rows of a file or directory against `result` in the background, and update `follow_status`.

        Parameters
        ----------
        path : str
            As for `Monitor.follow`. A failure is reported in `follow_status.error`.
        """
        with self.lock:
            assert self.result
            self.stop_following()
            self._follower = Follower(self.result, path, self._on_follow_status)
            self.change(follow_status=self._follower.status)
            self._start_thread(self._follower)

    def stop_following(self) -> None:
        """Request that `follow` stop, without waiting for it."""
        if self._follower:
            self._follower.stop()

    def run_in_thread(self, thread_name: str, function: Callable[[], None]) -> threading.Thread:
        """Call a function on a background thread, which `close` joins.

        Parameters
        ----------
        thread_name : str
            The end of the thread's name.
        function : callable
            It takes no arguments, and must hold `lock` while it changes a widget.

        Returns
        -------
        threading.Thread
            The started thread.
        """
        thread = threading.Thread(target=function, name=f"subspace-lab-{thread_name}", daemon=True)
        self._start_thread(thread)
        return thread

    def close(self) -> None:
        """Cancel the run, disconnect from the cluster, and join every thread."""
        with self.lock:
            self.is_closed = True
        self.cancel()
        self.stop_following()
        if self._task_thread:
            self._task_thread.join()
        self.cluster_monitor.stop()
        for thread in self._threads:
            thread.join()

    def _find_settings_error(self) -> Exception | None:
        if self.source is None:
            return sl.InputError("Choose data first.")
        if isinstance(self.preview, sl.Result):
            return sl.InputError(f"{self.source.title} is a saved result. Choose data to run a method on.")
        return next((error for validate in self.validators if (error := validate())), None)

    def _create_request(self) -> RunRequest:
        assert self.source
        options = self.options if self.uses_categories else remove_columns(self.options, self._category_names)
        return RunRequest(self.source, self.method, self.model, options)

    def _are_columns_stale(self) -> bool:
        """Return whether a role has changed since `columns` was chosen."""
        return isinstance(self.options.get("columns"), list) and any(
            self.options.get(name) is not self._options_of_columns.get(name) for name in _ROLE_OPTIONS
        )

    def _start_thread(self, new_thread: threading.Thread) -> None:
        with self.lock:
            self._threads = [thread for thread in self._threads if thread.is_alive()] + [new_thread]
            new_thread.start()

    def _on_cluster_status(self, monitor: ClusterMonitor, status: ClusterStatus) -> None:
        with self.lock:
            if monitor is self.cluster_monitor:  # a replaced monitor may still report once
                self.change(cluster_status=status)

    def _on_follow_status(self, follower: Follower, status: FollowStatus) -> None:
        with self.lock:
            if follower is self._follower:
                self.change(follow_status=status)

    def _start_preview(self, source: DataSource, options: dict[str, Any]) -> None:
        with self.lock:
            self._latest_load_options = load_options = _select_load_options(options)
            self._source_fingerprint = source.get_fingerprint()
            self.change(source=source, options=options, preview=None, partial_preview=None, error=None)
            previous_options = _select_load_options(self._options_of_columns) if self._are_columns_stale() else None
            self._preview_thread = self.run_in_thread(
                "preview", lambda: self._load_preview(source, load_options, previous_options)
            )

    def _load_preview(
        self, source: DataSource, load_options: dict[str, Any], previous_options: dict[str, Any] | None
    ) -> None:
        # Requests queue at the lock. The identity of `load_options` tells whether a later one has superseded this.
        with self._preview_lock:
            if load_options is not self._latest_load_options:
                return
            adjusted_options: dict[str, Any] = {}
            partial_preview = None
            preview: sl.Preview | sl.Result | Exception
            try:
                data = source.load()
                if previous_options is not None:
                    adjusted_options["columns"] = adjust_columns(data, previous_options, load_options)
                preview = load_saved_result(data) or sl.preview(data, **load_options | adjusted_options)
            except Exception as error:
                preview = error
                if isinstance(error, sl.InputError) and error.unreadable_column is not None:
                    with suppress(Exception):  # the first error is the one to display
                        partial_preview = preview_readable_columns(data, load_options)
            with self.lock:
                if load_options is not self._latest_load_options:
                    return
                if adjusted_options:
                    self._options_of_columns = self.options | adjusted_options
                    self.change(options=self._options_of_columns)
                if isinstance(preview, sl.Preview):
                    self._category_names = preview.categories
                self.change(preview=preview, partial_preview=partial_preview)
                if isinstance(preview, sl.Result):
                    self.set_result(preview)

    def _execute_task(self, start_run: StartRun, on_result: Callable[[Any], None]) -> None:
        try:
            run = start_run(self._wait_for_connection())
            run_result = self._wait_for_result(run)
            self.change(progress=replace(run.progress, stage="drawing", state="running", done=0, total=0))
            on_result(run_result)
        except Exception as error:
            self.change(busy=False, error=error)
        else:
            self.change(busy=False, progress=run.progress)

    def _wait_for_connection(self) -> sl.Connection:
        while not futures.wait([self.cluster_monitor.connection_future], _PROGRESS_INTERVAL_SECONDS).done:
            if self._cancel_requested.is_set():
                raise sl.Cancelled("The run was cancelled.")
        return self.cluster_monitor.connection_future.result()

    def _wait_for_result(self, run: sl.Run) -> Any:
        """Publish the progress of `run` and forward cancellation until it ends, then return its result."""
        run_finished, start_time = threading.Event(), time.monotonic()
        run.add_done_callback(lambda _: run_finished.set())
        while not run_finished.wait(_PROGRESS_INTERVAL_SECONDS):
            if self._cancel_requested.is_set():
                run.cancel()
            # `run.progress.elapsed` stands still during a step that reports nothing.
            self.change(progress=replace(run.progress, elapsed=time.monotonic() - start_time))
        return run.result()


def _select_load_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in LOAD_OPTIONS}


def _resolve_instance(parameter_name: str, value: Any, classes_by_name: dict[str, Any]) -> Any:
    """Convert a name or a class to an instance with default parameters. Any other value is returned unchanged."""
    if isinstance(value, str):
        classes_by_lower_name = {name.lower(): named_class for name, named_class in classes_by_name.items()}
        if value.lower() not in classes_by_lower_name:
            raise sl.InputError(f"{parameter_name}={value!r}: expected one of {', '.join(classes_by_lower_name)}.")
        value = classes_by_lower_name[value.lower()]
    return value() if isinstance(value, type) else value
