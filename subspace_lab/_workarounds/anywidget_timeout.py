"""Keeps a widget alive whose script was slow to load.

anywidget 0.11 rejects `Runtime.ready` if a widget's module has not loaded within two seconds, as happens on a busy
page. `AnyModel._handle_comm_msg` awaits that promise, so it then drops every later update from the kernel. The
JavaScript function `recoverFromSlowStart` detects this, bypasses the promise and requests the whole state again.

No upstream issue is known. Remove this when anywidget delivers updates after that timeout.
"""

from pathlib import Path


def read_widget_script(script_path: Path) -> str:
    """Return the widget module at `script_path`, with `recoverFromSlowStart` defined for its `initialize` hook."""
    script_paths = (Path(__file__).with_suffix(".js"), script_path)
    return "\n".join(path.read_text(encoding="utf-8") for path in script_paths)
