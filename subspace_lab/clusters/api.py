"""The `cluster` function: profile the table, cluster a sample, and assign every row."""

import math
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.missing_values import mask_missing_values
from ..data.scaling import Scaling, compute_column_ranges, fit_scaling
from ..errors import InputError, translate_resource_errors
from ..execution.executor import Executor, split_into_batches
from ..execution.progress import Progress
from ..execution.progress_bar import create_progress_listeners
from ..io.column_roles import normalize_names
from ..io.loading import LOAD_OPTION_NAMES, load_table
from ..models.ensemble import Subspace
from ..parameters import ParameterSpec, validate_column_names, validate_keywords, validate_scale
from ..pipeline.blocks import split_into_blocks
from ..pipeline.profile import TableProfile, profile_table
from ..registry import resolve_instance
from ..results.result import Result
from .base import Clusterer, Partition
from .clustering import Clustering

MAX_RESULT_SUBSPACES = 10  # only the best subspaces of a Result are clustered
MAX_PLOTTED_ROWS = 4000


class _AssignedCluster(NamedTuple):
    subspace: Subspace
    row_indices: np.ndarray
    bounds: np.ndarray  # shape (2, subspace size): the members' minimum and maximum in each column


@translate_resource_errors("clustering")
def cluster(
    data: Any,
    method: Any = "clique",
    *,
    subspaces: Result | Iterable[Iterable[Hashable]] | None = None,
    scale: str | None = "minmax",
    search_rows: int | None = None,
    seed: int = 0,
    missing: Any = None,
    client: Any = None,
    progress: bool | Callable[[Progress], None] | None = None,
    **load_options: Any,
) -> Clustering:
    """Find groups of rows that lie close together in a few attributes.

    Parameters
    ----------
    data : DataFrame, Dataset, array or path
        Any input that `detect` accepts.
    method : Clique, DBSCAN or str, default "clique"
        The clustering method, or its name.
    subspaces : Result or list of tuples, optional
        For DBSCAN, tuples of attributes, or a result of `detect` for its ten best. By default, all attributes.
    scale : str or None, default "minmax"
        How the attributes are scaled, as in `detect`.
    search_rows : int, optional
        The size of the seeded sample in which clusters are found. Every row is then assigned to them.
    seed : int, default 0
        The seed of the sample.
    missing : optional
        Values that mark missing data, as in `detect`.
    client : distributed.Client, optional
        The Dask client that runs the tasks, as in `detect`.
    progress : bool or callable, optional
        Whether to show a progress bar, or a function that receives each `Progress`.
    **load_options
        The keywords of `detect` that read the data and select columns, except `by`.

    Returns
    -------
    Clustering
        The clusters, their attributes and their rows.

    Raises
    ------
    InputError
        If the data cannot be read, an argument is invalid, or the job exceeds the method's limits.
    ResourceError
        If memory or disk space runs out.

    Examples
    --------
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> points = np.random.default_rng(0).random((1000, 6))
    >>> points[:300, [1, 4]] *= 0.08
    >>> sl.cluster(points).clusters["attributes"].tolist()
    [(1, 4)]
    """
    validate_keywords(cluster, load_options, LOAD_OPTION_NAMES)
    method = resolve_instance(method, Clusterer, "method")  # type: ignore[type-abstract]
    seed = ParameterSpec("", int, low=0, high=2**32 - 1).validate("seed", seed)
    if search_rows is None:
        sample_size = method.search_rows
    else:
        sample_size = ParameterSpec("", int, low=2).validate("search_rows", search_rows)
    scale = validate_scale(scale)
    if load_options.get("by") is not None:
        raise InputError("cluster takes no by=; select one group's rows at a time.")
    table = load_table(data, **load_options)
    method.validate_table_size(len(table.columns), subspaces is not None)
    with Executor(client, create_progress_listeners(progress)) as executor:
        profile = profile_table(table, executor, rows=sample_size, missing=missing, seed=seed)
        table = profile.table
        sample = profile.sample.take(profile.sample.select_first(sample_size))
        scaling = fit_scaling(scale, sample.values, profile.limits, profile.limits[1] - profile.limits[0])
        partitions, notes = method.find_partitions(
            scaling(sample.values), _resolve_subspaces(subspaces, table.columns), executor
        )
        assigned_clusters = _assign_rows(profile, sample.positions, scaling, partitions, executor) if partitions else []
    if len(table.values) > sample_size:
        notes.append(f"Clusters were found in a sample of {sample_size:,} rows; search_rows= sets that.")
    column_names = [tuple(table.columns[index] for index in assigned.subspace) for assigned in assigned_clusters]
    bounds_by_name = [
        dict(zip(names, map(tuple, assigned.bounds.T.tolist()), strict=True))
        for names, assigned in zip(column_names, assigned_clusters, strict=True)
    ]
    summary_columns = {
        "attributes": pd.Series(column_names, dtype=object),
        "size": np.array([len(assigned.row_indices) for assigned in assigned_clusters], int),
        "bounds": pd.Series(bounds_by_name, dtype=object),
    }
    return Clustering(
        method=method,
        clusters=pd.DataFrame(summary_columns).rename_axis("cluster"),
        positions=[assigned.row_indices for assigned in assigned_clusters],
        layout=table.layout,
        columns=table.columns,
        units=table.units,
        ignored=table.ignored,
        notes=(*table.notes, *notes),
        sample=profile.sample.take(profile.sample.select_first(MAX_PLOTTED_ROWS)),
    )


def _resolve_subspaces(subspaces: Any, columns: tuple[Hashable, ...]) -> list[Subspace]:
    """Validate the `subspaces` argument, and return its distinct subspaces as sorted column indices."""
    if subspaces is None:
        return [tuple(range(len(columns)))]
    if isinstance(subspaces, Result):
        if subspaces.subspaces.empty:
            raise InputError("The result found no subspaces. Name some, as [('a', 'b')], or leave subspaces= out.")
        subspaces = subspaces.subspaces.attributes[:MAX_RESULT_SUBSPACES]
    subspace_list = list(subspaces) if isinstance(subspaces, Iterable) else []
    if not subspace_list or not all(isinstance(names, tuple | list) and names for names in subspace_list):
        raise InputError("subspaces takes a result, or a list of tuples of attributes, such as [('a', 'b')].")
    name_lists = [normalize_names(names, "subspaces") for names in subspace_list]
    validate_column_names([name for names in name_lists for name in names], columns, "subspaces")
    return list(dict.fromkeys(tuple(sorted(map(columns.index, names))) for names in name_lists))


def _assign_rows(
    profile: TableProfile,
    sample_positions: np.ndarray,
    scaling: Scaling,
    partitions: list[Partition],
    executor: Executor,
) -> list[_AssignedCluster]:
    """Assign every row of the table to the clusters of each partition, and return the clusters by rank."""
    row_count = len(profile.table.values)
    shared_partitions = executor.broadcast(copy, partitions)
    task_count = len(split_into_batches(row_count, 1e-7 * len(partitions)))
    blocks = split_into_blocks(profile.table, max(math.ceil(row_count / task_count), 20_000))
    tasks = []
    for block in blocks:
        sample_slice = block.find_span(sample_positions)
        sample_offsets = sample_positions[sample_slice] - block.rows.start
        tasks.append((shared_partitions, block.values, profile.sentinels, scaling, sample_offsets, sample_slice))
    block_results = list(executor.stream("assigning rows", _assign_block, tasks, [block.size for block in blocks]))

    cluster_keys = [(partition.subspace, rank) for partition in partitions for rank in partition.ranks.tolist()]
    ranked_clusters = []
    for (subspace, rank), fragments in zip(cluster_keys, zip(*block_results, strict=True), strict=True):
        block_offsets, block_bounds = zip(*fragments, strict=True)
        row_indices = np.concatenate(
            [offsets + block.rows.start for offsets, block in zip(block_offsets, blocks, strict=True)]
        )
        bounds = compute_column_ranges(np.vstack(block_bounds))
        ranked_clusters.append((rank, _AssignedCluster(subspace, row_indices, bounds)))
    return [assigned for _, assigned in sorted(ranked_clusters, key=lambda ranked: ranked[0])]


def _assign_block(
    partitions: list[Partition],
    values: np.ndarray,
    missing_sentinels: np.ndarray,
    scaling: Scaling,
    sample_offsets: np.ndarray,
    sample_slice: slice,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each cluster of each partition, its rows in this block and their range in each column."""
    values = np.asfortranarray(mask_missing_values(values, missing_sentinels))
    points, block_clusters = scaling(values), []
    for partition in partitions:
        projected_points = points[:, partition.subspace]
        labels = np.full(len(points), -1)
        unlabelled_mask = ~np.isnan(projected_points).any(axis=1)
        if partition.sample_labels is not None:
            labels[sample_offsets] = partition.sample_labels[sample_slice]
            unlabelled_mask[sample_offsets] = False
        if unlabelled_mask.any():
            labels[unlabelled_mask] = partition.assign_labels(projected_points[unlabelled_mask])
        member_indices = np.flatnonzero(labels >= 0)
        member_indices = member_indices[np.argsort(labels[member_indices], kind="stable")]
        for cluster_rows in np.split(
            member_indices, np.searchsorted(labels[member_indices], np.arange(1, len(partition.ranks)))
        ):
            member_values = values[cluster_rows[:, None], partition.subspace]
            block_clusters.append(
                (cluster_rows, compute_column_ranges(member_values) if len(cluster_rows) else member_values)
            )
    return block_clusters
