"""Protects the user's warning filters from scikit-learn, which replaces them in a way that is not thread-safe.

Patch: `warnings.showwarning`, while a scikit-learn or PyOD detector runs.
Upstream: https://github.com/scikit-learn/scikit-learn/issues/32631 reports the same warning on free-threaded Python.
Remove when `sys.flags.context_aware_warnings` is set by default, which makes the filters thread-local.
"""

import warnings
from contextlib import ExitStack
from typing import Any

from .shared_context import SharedContext

# Emitted once per tree when another thread has just cleared the filters, so no filter can suppress it.
_SPURIOUS_WARNING_PREFIX = "`sklearn.utils.parallel.delayed` should be used with"


def _save_warning_state(exit_stack: ExitStack, is_first: bool) -> None:
    if not is_first:
        return
    original_showwarning = warnings.showwarning

    def show_unless_spurious(message: Warning | str, *details: Any) -> None:
        if not str(message).startswith(_SPURIOUS_WARNING_PREFIX):
            original_showwarning(message, *details)

    exit_stack.enter_context(warnings.catch_warnings())
    exit_stack.callback(setattr, warnings, "showwarning", original_showwarning)
    warnings.showwarning = show_unless_spurious  # type: ignore[assignment]


preserve_warning_filters = SharedContext(_save_warning_state).acquire
