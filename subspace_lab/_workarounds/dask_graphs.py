"""Private knowledge of Dask's task graphs.

- `convert_legacy_graph` turns tuple tasks into graph nodes, and nothing public does. Upstream:
  https://github.com/dask/dask/pull/11248 made its module private. Remove when `dask.task_spec` exports it.
- Tasks with side effects can be recognised only by their key prefixes. Upstream: no known issue.
  Remove when graph nodes declare their side effects.
"""

from collections.abc import Hashable, Iterable
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.utils import ensure_dict

_P2P_BARRIER_PREFIX = "shuffle-barrier-"
_DISK_SHUFFLE_STORE_PREFIX = "zpartd-"


def convert_to_graph_nodes(graph: Any) -> dict[Hashable, Any]:
    """Convert any Dask graph to a dictionary of nodes, each with its `dependencies`."""
    return convert_legacy_graph(ensure_dict(graph))


def has_shuffle(keys: Iterable[Hashable]) -> bool:
    """Whether a graph's `keys` include a p2p or disk shuffle, which moves data outside the graph's dependencies."""
    key_names = (key[0] if isinstance(key, tuple) else key for key in keys)
    return any(str(name).startswith((_P2P_BARRIER_PREFIX, _DISK_SHUFFLE_STORE_PREFIX)) for name in key_names)
