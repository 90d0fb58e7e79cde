"""Find outliers hidden in a few columns of wide data."""

from ._version import __version__ as __version__
from ._workarounds import ssl_error_queue as _ssl_error_queue  # noqa: F401  (eager: a cluster may start next)
lazy from .analysis.comparison import Comparison as Comparison
lazy from .analysis.comparison import compare as compare
lazy from .analysis.correlation import corr as corr
lazy from .analysis.inspection import Preview as Preview
lazy from .analysis.inspection import contrast as contrast
lazy from .analysis.inspection import preview as preview
lazy from .analysis.inspection import slice_view as slice_view
lazy from .api import detect as detect
lazy from .api import submit as submit
lazy from .clusters.api import cluster as cluster
lazy from .clusters.clique import Clique as Clique
lazy from .clusters.clustering import Clustering as Clustering
lazy from .clusters.dbscan import DBSCAN as DBSCAN
lazy from .datasets import planted as planted
lazy from .errors import Cancelled as Cancelled
lazy from .errors import ClusterError as ClusterError
lazy from .errors import DiskFullError as DiskFullError
lazy from .errors import InputError as InputError
lazy from .errors import OutOfMemoryError as OutOfMemoryError
lazy from .errors import ResourceError as ResourceError
lazy from .estimator import SubspaceOutlierDetector as SubspaceOutlierDetector
lazy from .execution.cluster import Connection as Connection
lazy from .execution.cluster import connect as connect
lazy from .execution.progress import Progress as Progress
lazy from .execution.run import Run as Run
lazy from .io.extensions import ENDINGS as ENDINGS
lazy from .io.extensions import EXPORTS as EXPORTS
lazy from .io.read_options import READING as READING
lazy from .models.abod import FastABOD as FastABOD
lazy from .models.bagged import Bagged as Bagged
lazy from .models.base import Model as Model
lazy from .models.db import DB as DB
lazy from .models.loci import LOCI as LOCI
lazy from .models.lof import LOF as LOF
lazy from .parameters import parameter as parameter
lazy from .registry import methods as methods
lazy from .registry import outlier_models as outlier_models
lazy from .registry import register as register
lazy from .results.explanation import Explanation as Explanation
lazy from .results.export import export_frame as export_frame
lazy from .results.loading import load as load
lazy from .results.loading import load_monitor as load_monitor
lazy from .results.monitor import Monitor as Monitor
lazy from .results.result import Result as Result
lazy from .search.auto import Auto as Auto
lazy from .search.base import Method as Method
lazy from .search.base import SearchContext as SearchContext
lazy from .search.base import SearchResult as SearchResult
lazy from .search.exhaustive import Exhaustive as Exhaustive
lazy from .search.fours.method import FourS as FourS
lazy from .search.fullspace import FullSpace as FullSpace
lazy from .search.levelwise.configurable import Apriori as Apriori
lazy from .search.levelwise.enclus import Enclus as Enclus
lazy from .search.levelwise.hics import HiCS as HiCS
lazy from .search.levelwise.ris import RIS as RIS
lazy from .search.outres import Outres as Outres
lazy from .search.random_subspaces import RandomSubspaces as RandomSubspaces
lazy from .search.refout.method import RefOut as RefOut

__all__ = [name for name in dir() if not name.startswith("_")]
