"""Rewrites the library's advice for readers who write no code: users of the workbench, and readers of a report."""

import re

# The name of each keyword's control in the workbench.
SETTING_LABELS = {
    "by": "Compare within",
    "categories": "Categories",
    "circular": "Angles",
    "columns": "Columns",
    "false_alarm_rate": "False alarm rate",
    "label": "Name rows by",
    "method": "Method",
    "missing": "Missing-value codes",
    "reference_rows": "Reference rows",
    "sample_dims": "One row for each",
    "search_rows": "Search rows",
    "seed": "Seed",
    "share": "Share to flag",
    "time": "Time",
}
_VALUE_WORDS = {"[]": "none", "False": "none"}
# Quoted text is matched first and kept, because it is the user's: a column may be named "time=0".
_KEYWORD_PATTERN = re.compile(
    r"(?<!\w)'[^']*'(?!\w)"
    rf"|\b(?P<verb>[Pp]ass )?(?P<keyword>{'|'.join(SETTING_LABELS)})=(?P<value>\[\]|False|'[^']*'|-?\d+(?:\.\d+)?)?"
)
_CLUSTER_ADVICE = {
    "pass client=False": "choose the embedded cluster under “Compute”",
    "; with checkpoint= a run resumes": "",  # the workbench has no such setting
    "client='": "'",
}
_NOT_SELECTED_REASON = "not in columns="


def remove_keyword_advice(message: str) -> str:
    """Replace each Python keyword argument in `message`, such as ``missing=[]``, with the name of its setting."""
    if message == _NOT_SELECTED_REASON:
        return "left out"
    for advice, replacement in _CLUSTER_ADVICE.items():
        message = message.replace(advice, replacement)
    return _KEYWORD_PATTERN.sub(_format_setting, message)


def _format_setting(match: re.Match[str]) -> str:
    if not match["keyword"]:
        return match[0]
    label = f"“{SETTING_LABELS[match['keyword']]}”"
    value = _VALUE_WORDS.get(match["value"], match["value"])
    if not match["verb"]:
        return f"{label} set to {value}" if value else f"the setting {label}"
    verb = "Set" if match["verb"].istitle() else "set"
    return f"{verb} {label} to {value}" if value else f"{verb} {label}"
