"""Gives each observation of a CF ragged array the coordinates of its station, profile or trajectory."""

from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr


def expand_ragged_arrays(dataset: xr.Dataset, requested_names: Collection[Hashable]) -> xr.Dataset:
    """Repeat per-instance coordinates, identifiers and `requested_names` along the dimension of observations."""
    # Index variables come first, since the profiles that they index may be counted in turn.
    for attribute in ("instance_dimension", "sample_dimension"):
        for name in [name for name, variable in dataset.variables.items() if attribute in variable.attrs]:
            if mapping := _read_instance_indices(dataset, dataset.variables[name], attribute):
                dataset = _repeat_instance_variables(dataset, *mapping, requested_names)
    return dataset


def _read_instance_indices(
    dataset: xr.Dataset, variable: xr.Variable, attribute: str
) -> tuple[Hashable, xr.Variable] | None:
    """Return the instance dimension and each observation's index along it, or None if they are inconsistent."""
    other_dim = str(variable.attrs[attribute])
    if variable.ndim != 1 or other_dim not in dataset.dims or variable.dtype.kind not in "iuf":
        return None
    values = variable.to_numpy()
    if not (values >= 0).all():
        return None
    if attribute == "instance_dimension":
        is_consistent = (values < dataset.sizes[other_dim]).all()
        return (other_dim, xr.Variable(variable.dims, values.astype(np.intp))) if is_consistent else None
    if values.sum() != dataset.sizes[other_dim]:
        return None
    return variable.dims[0], xr.Variable(other_dim, np.repeat(np.arange(len(values)), values.astype(np.intp)))


def _repeat_instance_variables(
    dataset: xr.Dataset, instance_dim: Hashable, instance_indices: xr.Variable, requested_names: Collection[Hashable]
) -> xr.Dataset:
    repeated_variables = {
        name: variable.to_base_variable().compute().isel({instance_dim: instance_indices})
        for name, variable in dataset.variables.items()
        if variable.dims == (instance_dim,)
        and (name in dataset.coords or "cf_role" in variable.attrs or name in requested_names)
    }
    dataset = dataset.drop_vars(repeated_variables)
    if instance_dim in repeated_variables and instance_dim in dataset.dims:  # a name cannot also be a dimension's
        dataset = dataset.rename_dims({instance_dim: f"{instance_dim}_instance"})
    return dataset.assign_coords(repeated_variables)
