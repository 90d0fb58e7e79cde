"""Opens NetCDF files under the library's lock."""

from pathlib import Path
from typing import Any

import netCDF4
import xarray as xr

from ..._workarounds.netcdf_lock import NETCDF_LOCK
from ..._workarounds.netcdf_strings import MappedStringStore


def open_netcdf(path: Path, group: str | None = None, **options: Any) -> xr.Dataset:
    """Open a file lazily. `options` are those of `xr.open_dataset`."""
    with NETCDF_LOCK:
        store = MappedStringStore.open(str(path.resolve()), group=group, lock=NETCDF_LOCK)
        try:
            return xr.open_dataset(store, **options)
        except BaseException:
            store.close()
            raise


def list_netcdf_groups(path: Path) -> list[str]:
    """List the groups that have variables other than dimension coordinates."""
    with NETCDF_LOCK, netCDF4.Dataset(path) as root_group:
        groups = [root_group]
        for group in groups:
            groups.extend(group.groups.values())
        return [
            group.path
            for group in groups
            if any(variable.dimensions != (name,) for name, variable in group.variables.items())
        ]


def read_netcdf_metadata(path: Path) -> tuple[dict[str, Any], set[str]]:
    """Read the root group's attributes, and the names of its variables and groups."""
    with NETCDF_LOCK, netCDF4.Dataset(path) as root_group:
        global_attributes = {name: root_group.getncattr(name) for name in root_group.ncattrs()}
        return global_attributes, {*root_group.variables, *root_group.groups}
