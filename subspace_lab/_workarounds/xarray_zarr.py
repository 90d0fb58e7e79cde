"""xarray's encoding of a variable for Zarr, which it applies only while it writes to a store itself.

Upstream: no known issue. Remove when `encode_zarr_variable` or an equivalent is public.
"""

import xarray as xr
from xarray.backends.zarr import encode_zarr_variable


def encode_for_zarr(variable: xr.Variable, name: str) -> xr.Variable:
    """Apply the variable's packing, fill value and time units. A lazy variable stays lazy."""
    return encode_zarr_variable(variable, name=name)
