"""The library's own validation of the keywords that the workbench offers as settings."""

from typing import Any

from ..errors import InputError
from ..pipeline.job import Options
from .advice import SETTING_LABELS


def find_setting_error(keyword: str, value: Any) -> InputError | None:
    """Return the error that `detect` raises for `keyword=value`, with the setting's label. None is always valid."""
    try:
        if value is not None:
            Options(**{keyword: value})
    except InputError as error:
        return InputError(str(error).replace(keyword, SETTING_LABELS[keyword], 1))
    return None
