"""A run on a background thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Self

from .executor import Executor
from .progress import Progress


class Run[T]:
    """A run on a background thread. Create one with `submit` or `Run.of`.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> run = sl.submit(sl.planted(200, 4), "fullspace", progress=False)
    >>> run.result().scores.shape
    (200,)
    >>> run.progress.state
    'finished'
    """

    def __init__(self, executor: Executor, function: Callable[[], T]) -> None:
        self._executor = executor
        self._result_future: Future[T] = Future()
        threading.Thread(target=self._run_function, args=(function,), name="subspace-lab-run", daemon=True).start()

    @classmethod
    def of(cls, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Self:
        """Start a blocking call in the background.

        Parameters
        ----------
        function : callable
            A function that accepts `progress=`, such as `cluster` or `compare`.
        *arguments, **keywords
            Passed to `function`.

        Returns
        -------
        Run
            Its `result` is the return value of `function`.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.Run.of(sl.detect, sl.planted(200, 4), "fullspace").result().scores.shape
        (200,)
        """
        executor = Executor(False)
        return cls(executor, partial(function, *arguments, progress=executor.forward_progress, **keywords))

    @property
    def progress(self) -> Progress:
        """The run's current `Progress`."""
        return self._executor.progress

    def cancel(self) -> None:
        """Request cancellation, and return immediately. A run that has finished keeps its result.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> run = sl.submit(sl.planted(200, 4), "fullspace", progress=False)
        >>> run.cancel()
        """
        self._executor.cancel()

    def done(self) -> bool:
        """Tell whether the run has ended.

        Returns
        -------
        bool
            True if the run has finished, has failed or was cancelled.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> run = sl.submit(sl.planted(200, 4), "fullspace", progress=False)
        >>> result = run.result()
        >>> run.done()
        True
        """
        return self._result_future.done()

    def result(self, timeout: float | None = None) -> T:
        """Wait for the run to end, and return its result.

        Parameters
        ----------
        timeout : float, optional
            The maximum seconds to wait. The default is no limit.

        Returns
        -------
        Result
            For `Run.of`, the return value of the function.

        Raises
        ------
        TimeoutError
            If the run has not ended after `timeout` seconds. It continues.
        Cancelled
            If the run was cancelled.
        InputError, ResourceError
            If the run failed with that error.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> sl.submit(sl.planted(200, 4), "fullspace", progress=False).result(timeout=600).scores.shape
        (200,)
        """
        return self._result_future.result(timeout)

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Register a function to call when the run ends.

        Parameters
        ----------
        callback : callable
            Called as `callback(run)` on the run's thread, or immediately if the run has ended.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> run = sl.submit(sl.planted(200, 4), "fullspace", progress=False)
        >>> result = run.result()
        >>> run.add_done_callback(lambda run: print(run.progress.state))
        finished
        """
        self._result_future.add_done_callback(lambda _: callback(self))

    def __repr__(self) -> str:
        progress = self.progress
        return (
            f"<Run {progress.state}: {progress.stage}, {progress.done:,} of {progress.total:,}, "
            f"{progress.elapsed:.1f} s>"
        )

    def _run_function(self, function: Callable[[], T]) -> None:
        try:
            with self._executor:
                result = function()
        except BaseException as error:
            self._result_future.set_exception(error)
        else:
            self._result_future.set_result(result)
