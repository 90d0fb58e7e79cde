"""Concatenates Datasets that hold the same variables for different labels, such as times or stations."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...errors import InputError


class Tile(NamedTuple):
    """The part of the data that one file holds."""

    file_name: str
    dataset: xr.Dataset


class ConflictError(InputError):
    """Two files have different values of one variable for the same labels."""


def split_tiles(tiles: list[Tile], dims: Sequence[Hashable]) -> tuple[Hashable, list[list[Tile]]] | None:
    """Find the first of `dims` along which the tiles form groups with no label in common, and those groups."""
    for dim in dims:
        if len(tiles) == 1 or not all(dim in tile.dataset.xindexes for tile in tiles):
            continue
        indexes = [tile.dataset.get_index(dim) for tile in tiles]
        label_ids, labels = indexes[0].append(indexes[1:]).factorize(use_na_sentinel=False)
        tile_ids = np.repeat(np.arange(len(tiles)), [len(index) for index in indexes])
        is_present = ~labels.isna()[label_ids]
        node_count = len(tiles) + len(labels)
        edges = (tile_ids[is_present], len(tiles) + label_ids[is_present])
        graph = coo_array((np.ones(is_present.sum(), bool), edges), shape=(node_count, node_count))
        _, component_ids = connected_components(graph, directed=False)
        groups: dict[int, list[Tile]] = {}
        for tile, component_id in zip(tiles, component_ids, strict=False):
            groups.setdefault(component_id, []).append(tile)
        if len(groups) > 1:
            return dim, list(groups.values())
    return None


def find_overlapping_tiles(tiles: list[Tile], dims: Sequence[Hashable]) -> list[list[Tile]]:
    """Group the tiles that no dimension separates."""
    split = split_tiles(tiles, dims)
    if split is None:
        return [tiles]
    return [group for subset in split[1] for group in find_overlapping_tiles(subset, dims)]


def concatenate_tiles(tiles: list[Tile], dims: Sequence[Hashable], fill_values: dict[Hashable, Any]) -> xr.Dataset:
    """Concatenate along `dims`. Labels that several tiles have are kept once, if their values agree."""
    if len(tiles) == 1:
        return tiles[0].dataset
    if split := split_tiles(tiles, dims):
        dim, groups = split
        datasets = [concatenate_tiles(group, dims, fill_values) for group in groups]
        return _concatenate(_sort_by_first_label(datasets, dim), dim, fill_values, keep_monotonic=True)

    first_dataset = tiles[0].dataset
    for dim in dims:
        if dim in first_dataset.xindexes and not all(
            tile.dataset.get_index(dim).equals(first_dataset.get_index(dim)) for tile in tiles
        ):
            return _concatenate_overlapping(tiles, dim, fill_values)
    first_label = next(
        (f" from {dim}={first_dataset.get_index(dim)[0]} on" for dim in dims if dim in first_dataset.xindexes), ""
    )
    for tile in tiles[1:]:
        _validate_equal(tiles[0], tile, first_label)
    return first_dataset


def _concatenate_overlapping(tiles: list[Tile], dim: Hashable, fill_values: dict[Hashable, Any]) -> xr.Dataset:
    joined = _concatenate([tile.dataset for tile in tiles], dim, fill_values, keep_monotonic=False)
    labels = joined.get_index(dim)
    tile_ids = np.repeat(np.arange(len(tiles)), [tile.dataset.sizes[dim] for tile in tiles])
    label_ids, _ = labels.factorize(use_na_sentinel=False)
    first_positions = np.unique(label_ids, return_index=True)[1][label_ids]
    is_repeated = tile_ids != tile_ids[first_positions]
    for tile_id in np.unique(tile_ids[is_repeated]):
        positions = np.flatnonzero(is_repeated & (tile_ids == tile_id))
        earlier_positions = first_positions[positions]
        _validate_equal(
            Tile(tiles[tile_ids[earlier_positions[0]]].file_name, joined.isel({dim: earlier_positions})),
            Tile(tiles[tile_id].file_name, joined.isel({dim: positions})),
            f" from {dim}={labels[positions[0]]} on",
        )
    joined = joined.isel({dim: np.flatnonzero(~is_repeated)})
    return _restore_order(joined, [tile.dataset.get_index(dim) for tile in tiles], dim)


def _validate_equal(first_tile: Tile, second_tile: Tile, location: str) -> None:
    for name in first_tile.dataset.data_vars:
        first_variable = first_tile.dataset.variables[name]
        if not first_variable.equals(second_tile.dataset.variables[name].transpose(*first_variable.dims)):
            raise ConflictError(
                f"{first_tile.file_name!r} and {second_tile.file_name!r} overlap{location}, with different values of "
                f"{name!r}. Leave one out, or give each file a scalar coordinate such as station."
            )


def _concatenate(
    datasets: list[xr.Dataset], dim: Hashable, fill_values: dict[Hashable, Any], keep_monotonic: bool
) -> xr.Dataset:
    joined = xr.concat(
        datasets, dim, data_vars="all", coords="minimal", compat="override", join="outer", fill_value=fill_values
    )
    return _restore_order(joined, [dataset.get_index(dim) for dataset in datasets], dim) if keep_monotonic else joined


def _is_descending(indexes: list[pd.Index]) -> bool:
    return all(index.is_monotonic_decreasing for index in indexes) and any(len(index) > 1 for index in indexes)


def _sort_by_first_label(datasets: list[xr.Dataset], dim: Hashable) -> list[xr.Dataset]:
    indexes = [dataset.get_index(dim) for dataset in datasets]
    if indexes[0].inferred_type in ("string", "bytes"):
        return datasets
    return sorted(datasets, key=lambda dataset: dataset.get_index(dim).min(), reverse=_is_descending(indexes))


def _restore_order(joined: xr.Dataset, indexes: list[pd.Index], dim: Hashable) -> xr.Dataset:
    """Sort interleaved tiles, if each of them was sorted."""
    labels = joined.get_index(dim)
    if labels.is_monotonic_increasing or labels.is_monotonic_decreasing or labels.inferred_type in ("string", "bytes"):
        return joined
    if all(index.is_monotonic_increasing for index in indexes):
        return joined.sortby(dim)
    return joined.sortby(dim, ascending=False) if _is_descending(indexes) else joined
