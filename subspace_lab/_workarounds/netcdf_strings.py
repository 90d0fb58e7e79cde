"""Reads variable-length strings without crashing HDF5.

After strings are read from a file that is also open elsewhere, such as in the notebook, a later open segfaults.

Upstream: https://github.com/Unidata/netcdf4-python/issues/1444 and https://github.com/pydata/xarray/issues/9093
Remove when the example in the first issue runs with the oldest netCDF4 wheel that we support.
"""

import mmap
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr


class MappedStringStore(xr.backends.NetCDF4DataStore):
    """Reads string variables through a memory map, which HDF5 treats as a separate file."""

    __slots__ = ()

    def open_store_variable(self, name: str, var: Any) -> xr.Variable:
        variable = super().open_store_variable(name, var)
        if var.dtype is not str:
            return variable
        with (
            Path(var.group().filepath()).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as memory_map,
            netCDF4.Dataset("mapped", memory=memory_map) as mapped_dataset,
        ):
            return variable.copy(data=np.asarray(mapped_dataset[f"{var.group().path}/{name}"][...], object))
