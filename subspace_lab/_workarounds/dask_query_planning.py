"""Names Dask's experimental `array.query-planning` setting as the cause of the errors that it produces.

With it, Dask arrays lack attributes and functions that xarray and this package use, such as `itemsize` and `store`.

Private API: `dask.array.ARRAY_EXPR_ENABLED`, which fixes the setting when `dask.array` is imported.
Upstream: no known issue.
Remove when tests/execution/test_graphs.py shows that a run succeeds with the setting.
"""

import sys

from ..errors import InputError


def raise_if_caused_by_query_planning(error: BaseException | None) -> None:
    """Raise an `InputError` if query planning is enabled and `error` indicates a missing array feature."""
    is_enabled = getattr(sys.modules.get("dask.array"), "ARRAY_EXPR_ENABLED", False)
    if is_enabled and isinstance(error, AttributeError | NotImplementedError | TypeError):
        raise InputError(
            "Dask's experimental setting array.query-planning=True is not supported with chunked data or out=; "
            "set DASK_ARRAY__QUERY_PLANNING=False and restart Python."
        ) from error
