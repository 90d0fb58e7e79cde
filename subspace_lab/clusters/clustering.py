"""The result of `cluster`."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..data.layout import Layout
from ..errors import InputError
from ..parameters import ParameterSpec
from ..pipeline.rows import Rows
from .base import Clusterer
lazy from ..plots.clusters import plot_clusters


@dataclass(frozen=True, repr=False, eq=False)
class Clustering:
    """Clusters, each in its own attributes. A row may belong to one cluster in each subspace.

    `cluster` creates it.

    Attributes
    ----------
    clusters : pandas.DataFrame
        One row per cluster, with its `attributes`, its `size`, and `bounds`: its members' range in each attribute.
    positions : list of numpy.ndarray
        The rows of each cluster, as ascending positions in the flattened table.
    method : Clique or DBSCAN
        The method that found the clusters.
    columns : tuple
        The names of the attributes that were used.
    ignored : dict
        The reason why each other column was not used.
    notes : tuple of str
        Remarks on the run, such as the parameter values that were chosen automatically.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> import numpy as np
    >>> points = np.array([[0.0, 0.1], [0.1, 0.0], [5.0, 5.1], [5.1, 5.0], [9.5, 0.0]])
    >>> clustering = sl.cluster(points, sl.DBSCAN(eps=0.1, min_points=2))
    >>> clustering.clusters["size"].tolist()
    [2, 2]
    >>> clustering.labels.values.tolist()
    [0, 0, 1, 1, -1]
    """

    method: Clusterer
    clusters: pd.DataFrame
    positions: list[np.ndarray]
    layout: Layout
    columns: tuple[Hashable, ...]
    units: dict[Hashable, str]
    ignored: dict[Hashable, str]
    notes: tuple[str, ...]
    sample: Rows  # for plots

    @cached_property
    def labels(self) -> xr.DataArray:
        """The first cluster that contains each row, or -1, on the input's coordinates."""
        labels = np.full(np.prod(self.layout.shape), -1)
        for cluster_index in reversed(range(len(self.positions))):
            labels[self.positions[cluster_index]] = cluster_index
        return self.layout.wrap(labels, "cluster")

    @cached_property
    def members(self) -> xr.DataArray:
        """Whether each row is in each cluster, with the dimension `cluster` followed by the input's dimensions."""
        member_mask = np.zeros((len(self.positions), np.prod(self.layout.shape)), bool)
        for cluster_mask, positions in zip(member_mask, self.positions, strict=True):
            cluster_mask[positions] = True
        dims = ("cluster", *self.layout.dims)
        shape = (len(member_mask), *self.layout.shape)
        members = xr.DataArray(member_mask.reshape(shape), dims=dims, coords=self.layout.coords, name="member")
        return members.assign_coords(cluster=self.clusters.index)

    def rows(self, cluster: int) -> pd.Index:
        """Return the labels of a cluster's rows.

        Parameters
        ----------
        cluster : int
            The cluster's index in `clusters`.

        Returns
        -------
        pandas.Index
            The rows' labels in the input.

        Raises
        ------
        InputError
            If there is no such cluster.

        Examples
        --------
        >>> import pandas as pd
        >>> import subspace_lab as sl
        >>> data = pd.DataFrame({"x": [0.0, 0.1, 5.0, 5.1], "y": [0.1, 0.0, 5.1, 5.0]}, index=list("abcd"))
        >>> sl.cluster(data, sl.DBSCAN(eps=0.1, min_points=2)).rows(1).tolist()
        ['c', 'd']
        """
        return self.layout.get_labels(self.positions[self._validate_cluster(cluster)])

    def plot(self, cluster: int = 0) -> Any:
        """Plot the rows in a cluster's attributes, with the clusters of that subspace in colour.

        Parameters
        ----------
        cluster : int, default 0
            The cluster's index in `clusters`.

        Returns
        -------
        bokeh.models.UIElement
            The plot, which a notebook displays.

        Raises
        ------
        InputError
            If there is no such cluster.

        Examples
        --------
        >>> import subspace_lab as sl
        >>> data = sl.planted(300, 3, groups=[("clusters", 3)])
        >>> figure = sl.cluster(data, sl.DBSCAN(eps=0.1)).plot(0)
        """
        return plot_clusters(self, self._validate_cluster(cluster))

    def _validate_cluster(self, cluster: int) -> int:
        if not self.positions:
            raise InputError("No cluster was found; lower Clique's density, or raise DBSCAN's eps.")
        return ParameterSpec("", int, low=0, high=len(self.positions) - 1).validate("cluster", cluster)

    def __repr__(self) -> str:
        lines = [f"{type(self.method).__name__}: {len(self.clusters):,} clusters", *self.notes]
        if self.positions:
            lines.append(self.clusters[["attributes", "size"]].head(10).to_string())
        return "\n".join(lines)
