"""Tells whether an xarray variable is loaded, which only the private `Variable._in_memory` reveals.

Upstream: no issue is known.
Remove when xarray has a public equivalent.
"""

import xarray as xr


def is_in_memory(variable: xr.Variable) -> bool:
    """Return False for a variable that is chunked or still on disk."""
    return variable._in_memory
