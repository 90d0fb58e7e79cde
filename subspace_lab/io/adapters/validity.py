"""Masks the values that a NetCDF or Zarr variable declares invalid, but xarray's decoding keeps.

These are NetCDF's default fill values, Zarr's `fill_value`, and values outside `valid_range`, `valid_min` and
`valid_max`. The declarations are converted to decoded units, so files and Datasets opened by the user agree.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
lazy import netCDF4

RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")


@dataclass(frozen=True)
class Validity:
    """The invalid values of one variable, in decoded units."""

    fill_values: tuple[Any, ...] = ()
    minimum: Any = None
    maximum: Any = None

    @property
    def has_range(self) -> bool:
        return self.minimum is not None or self.maximum is not None

    def find_invalid(self, values: Any) -> Any:
        """Return a mask for a NumPy or Dask array, or None if nothing is declared."""
        masks = [values == fill_value for fill_value in self.fill_values]
        if self.minimum is not None:
            masks.append(values < self.minimum)
        if self.maximum is not None:
            masks.append(values > self.maximum)
        invalid_mask = masks.pop() if masks else None
        for mask in masks:
            invalid_mask = invalid_mask | mask
        return invalid_mask

    def mask_invalid(self, values: Any) -> Any:
        """Return `values` with NaN where invalid. A NumPy array without invalid values is returned itself."""
        invalid_mask = self.find_invalid(values)
        if invalid_mask is None or (isinstance(values, np.ndarray) and not invalid_mask.any()):
            return values
        return np.where(invalid_mask, np.result_type(np.float32, values.dtype).type(np.nan), values)


def get_default_fill_value(dtype: np.dtype) -> Any:
    """Return the value that the NetCDF library stores in unwritten cells of a numeric type."""
    return dtype.type(netCDF4.default_fillvals[f"{dtype.kind}{dtype.itemsize}"])


def has_unverifiable_range(variable: xr.Variable) -> bool:
    """Return whether a valid range may be stale: arithmetic in xarray keeps `attrs`, but drops `encoding`."""
    return "dtype" not in variable.encoding and any(key in variable.attrs for key in RANGE_ATTRIBUTES)


def read_validity(variable: xr.Variable) -> Validity:
    """Read the declarations of a decoded variable."""
    encoding = variable.encoding
    if variable.dtype.kind not in "iuf" or "dtype" not in encoding:
        return Validity()
    stored_dtype = np.dtype(encoding["dtype"])
    if stored_dtype.kind not in "iuf":
        return Validity()

    minimum, maximum = _read_range(variable, stored_dtype)
    fill_values = []
    is_from_netcdf = "original_shape" in encoding
    # With _Unsigned, the default of the signed type lies in the middle of the data's range.
    has_default_fill = is_from_netcdf and encoding.get("_FillValue") is None and "_Unsigned" not in encoding
    # Bytes may use all 256 values, which a valid range then declares.
    is_byte_with_range = stored_dtype.itemsize == 1 and minimum is not None and maximum is not None
    if has_default_fill and not is_byte_with_range:
        fill_values.append(get_default_fill_value(stored_dtype))
    zarr_fill_value = encoding.get("fill_value")
    if zarr_fill_value and not np.isnan(zarr_fill_value):  # 0 is Zarr's default, and declares nothing
        fill_values.append(zarr_fill_value)
    return Validity(tuple(_unpack(value, variable) for value in fill_values), minimum, maximum)


def _read_range(variable: xr.Variable, stored_dtype: np.dtype) -> tuple[Any, Any]:
    attrs = variable.attrs
    declared_limits = list(np.ravel(attrs.get("valid_range", [])))
    if len(declared_limits) != 2:
        declared_limits = [attrs.get("valid_min"), attrs.get("valid_max")]
    limits = [_parse_limit(limit, variable, stored_dtype) for limit in declared_limits]
    present_limits = [limit for limit in limits if limit is not None]
    if not present_limits or (len(present_limits) == 2 and present_limits[0] >= present_limits[1]):
        return None, None

    if _are_limits_packed(present_limits, variable, stored_dtype):
        limits = [None if limit is None else _unpack(limit, variable) for limit in limits]
        if np.all(variable.encoding.get("scale_factor", 1) < 0):
            limits.reverse()
        return limits[0], limits[1]
    # Packing rounds a value at the limit by up to half a step.
    tolerance = abs(np.ravel(variable.encoding.get("scale_factor", 1))[0].item()) / 2
    minimum, maximum = limits
    return None if minimum is None else minimum - tolerance, None if maximum is None else maximum + tolerance


def _parse_limit(declared_limit: Any, variable: xr.Variable, stored_dtype: np.dtype) -> int | float | None:
    try:
        limit = np.asarray(declared_limit).item()
        limit = limit if isinstance(limit, int) else float(limit)
    except TypeError, ValueError:
        return None
    if isinstance(limit, int) and variable.encoding.get("_Unsigned") == "true":
        return limit % 256**stored_dtype.itemsize
    return limit if np.isfinite(limit) else None


def _are_limits_packed(limits: list[int | float], variable: xr.Variable, stored_dtype: np.dtype) -> bool:
    """CF gives limits in stored units. Many files give them in decoded units instead, as floats."""
    is_packed = "scale_factor" in variable.encoding or "add_offset" in variable.encoding
    if not is_packed or stored_dtype.kind == "f" or all(isinstance(limit, int) for limit in limits):
        return True
    stored_range = np.iinfo(stored_dtype)
    lowest, highest = sorted(float(_unpack(value, variable)) for value in (stored_range.min, stored_range.max))
    margin = highest - lowest
    is_storable = all(limit == int(limit) and stored_range.min <= limit <= stored_range.max for limit in limits)
    return is_storable and any(not lowest - margin <= limit <= highest + margin for limit in limits)


def _unpack(stored_value: Any, variable: xr.Variable) -> Any:
    """Decode a value with the same operations and precision as xarray, so that comparisons are exact."""
    if variable.dtype.kind != "f":
        return stored_value
    with np.errstate(over="ignore"):
        decoded_value = np.array([stored_value]).astype(variable.dtype)
        decoded_value *= variable.encoding.get("scale_factor", 1)
        decoded_value += variable.encoding.get("add_offset", 0)
    return decoded_value[0]
