"""The workbench of subspace_lab, and its panels. Each panel also works alone, on a `State` or an `sl.Result`.

`state` holds what the panels share, `panel` has their base classes and explains how to add one, and `components`,
`form` and `grid` have the widgets that they are built from. The figures are in `subspace_lab.plots`.
"""

lazy from . import demos as demos
lazy from .panels.clusters import ClustersPanel as ClustersPanel
lazy from .panels.comparison import ComparisonPanel as ComparisonPanel
lazy from .panels.compute import ComputePanel as ComputePanel
lazy from .panels.data import DataPanel as DataPanel
lazy from .panels.events import EventsPanel as EventsPanel
lazy from .panels.explanation import ExplanationPanel as ExplanationPanel
lazy from .panels.export import ExportPanel as ExportPanel
lazy from .panels.field import FieldPanel as FieldPanel
lazy from .panels.graph import GraphPanel as GraphPanel
lazy from .panels.method import MethodPanel as MethodPanel
lazy from .panels.monitor import MonitorPanel as MonitorPanel
lazy from .panels.patterns import PatternsPanel as PatternsPanel
lazy from .panels.pool import PoolPanel as PoolPanel
lazy from .panels.review import ReviewPanel as ReviewPanel
lazy from .panels.rows import RowsPanel as RowsPanel
lazy from .panels.run import RunPanel as RunPanel
lazy from .panels.scores import ScoresPanel as ScoresPanel
lazy from .panels.slices import SlicePanel as SlicePanel
lazy from .panels.subspaces import SubspacesPanel as SubspacesPanel
lazy from .panels.summary import SummaryPanel as SummaryPanel
lazy from .panels.traces import TracesPanel as TracesPanel
lazy from .state import State as State
lazy from .workbench import Workbench as Workbench

__all__ = [name for name in dir() if not name.startswith("_")]
