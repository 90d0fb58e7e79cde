"""The clusters of one subspace, each in its own colour."""

import numpy as np
import pandas as pd
from bokeh.models import UIElement

from .live import make_displayable
from .projection import Layer, plot_projection
from .protocols import ClusteringLike
from .style import GREY, GROUP_COLOURS


def plot_clusters(clustering: ClusteringLike, cluster_index: int = 0) -> UIElement:
    """Draw the sampled rows in the subspace of cluster `cluster_index`, and colour the clusters of that subspace."""
    subspaces, sample = clustering.clusters["attributes"], clustering.sample
    attributes = subspaces[cluster_index]
    column_indices = [clustering.columns.index(name) for name in attributes]
    sample_frame = pd.DataFrame(
        sample.values[:, column_indices],
        index=clustering.layout.get_labels(sample.positions),
        columns=pd.Index(attributes, tupleize_cols=False),
    )
    sibling_indices = [
        index for index, subspace in enumerate(subspaces) if subspace == attributes and index != cluster_index
    ]
    coloured_indices = sorted([cluster_index, *sibling_indices[: len(GROUP_COLOURS) - 1]])
    member_masks = [np.isin(sample.positions, clustering.positions[index]) for index in coloured_indices]
    cluster_layers = [
        Layer(f"cluster {index}", sample_frame[mask], colour, size=5, alpha=0.7, positions=sample.positions[mask])
        for index, mask, colour in zip(coloured_indices, member_masks, GROUP_COLOURS, strict=False)
    ]
    other_mask = ~np.any(member_masks, axis=0)
    background = Layer("other rows", sample_frame[other_mask], GREY, alpha=0.35, positions=sample.positions[other_mask])
    return make_displayable(plot_projection([background, *reversed(cluster_layers)], attributes, clustering.units))
