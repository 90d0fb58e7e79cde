"""The distance to the nearest of a few random rows (Sugiyama and Borgwardt, 2013), averaged over many draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..execution.local_threads import map_in_threads, split_by_cells
from ..kernels.auto.bags import BLOCK_ROW_COUNT, SMALL_BAG_SIZE, compute_bag_distances
from ..kernels.cells.features import MAX_MAGNITUDE
from ..parameters import parameter
from .base import Fitted, Model

SMALL_BAG, MEDIUM_BAG, LARGE_BAG = BAG_SCALES = range(3)  # indices into the result of `compute_distances`
MEDIUM_BAG_SIZE = 4 * SMALL_BAG_SIZE
_MIN_SUBSAMPLE_SIZE = 2048
_TERMS_PER_CELL = 400  # squared differences that take as long as a pass of NumPy over one cell


@dataclass(frozen=True)
class Bagged(Model):
    """The mean distance to the nearest of a bag of random rows: much like DB, at a fraction of its cost.

    References
    ----------
    M. Sugiyama and K. Borgwardt, "Rapid distance-based outlier detection via sampling", NIPS 2013.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.detect(sl.planted(200, 4), "fullspace", model=sl.Bagged(size=16)).scores.shape
    (200,)
    """

    size: int = parameter(
        128, "Rows in a bag, rounded down to a power of two and a sixth of all rows.", low=SMALL_BAG_SIZE
    )

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        return _FittedBagged(points, self.size, seed)

    def estimate_cost(self, rows: int, attributes: int) -> float:
        return 1e-4 + 2e-11 * rows * max(rows, _MIN_SUBSAMPLE_SIZE) * (attributes + 1)


@dataclass(frozen=True)
class PaddedColumns:
    """Rows in the kernel's layout: float32, indexed by (column, row), and padded to whole blocks of rows."""

    padded: np.ndarray
    row_count: int

    @classmethod
    def from_points(cls, points: np.ndarray) -> PaddedColumns:
        row_count, column_count = points.shape
        block_count = math.ceil(row_count / BLOCK_ROW_COUNT)
        padded = np.zeros((column_count, block_count * BLOCK_ROW_COUNT), np.float32)
        np.clip(points.T, -MAX_MAGNITUDE, MAX_MAGNITUDE, out=padded[:, :row_count], casting="same_kind")
        return cls(padded, row_count)

    @property
    def values(self) -> np.ndarray:
        return self.padded[:, : self.row_count]

    def gather(self, subspace: np.ndarray, rows: np.ndarray, is_cached: bool) -> np.ndarray:
        """Copy cells by (row, column). `is_cached` keeps the copy, which takes longer than a few queries' distances."""
        key = subspace.tobytes(), rows.tobytes()
        if (cells := self._last_gathered.get(key)) is None:
            cells = np.ascontiguousarray(self.padded.take(subspace[:, None] * self.padded.shape[1] + rows).T)
            if is_cached:
                self._last_gathered.clear()
                self._last_gathered[key] = cells
        return cells

    @cached_property
    def _last_gathered(self) -> dict[tuple[bytes, bytes], np.ndarray]:
        return {}

    @cached_property
    def has_missing(self) -> np.ndarray:
        """For each column, whether it holds NaN."""
        return np.isnan(self.padded).any(axis=1)


@dataclass(frozen=True)
class BagSampler:
    """Shuffles the reference rows and partitions them into nested bags."""

    row_count: int
    bag_size: int
    seed: int
    subsample_size: int  # a smaller reference is repeated, so that its scores hardly depend on the seed

    @cached_property
    def _shuffled_rows(self) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        repeat_count = math.ceil(self.subsample_size / self.row_count)
        return np.concatenate([rng.permutation(self.row_count) for _ in range(repeat_count)])

    def compute_distances(
        self,
        reference: PaddedColumns,
        subspace: np.ndarray,
        queries: PaddedColumns | None = None,
        eligible_mask: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return distances by (bag scale, row) for `queries`, or else the reference rows; NaN for incomplete rows.

        `eligible_mask` selects the reference rows that go into the bags; by default, all complete ones.
        """
        sampled_rows, eligible_count = self._shuffled_rows, reference.row_count
        if eligible_mask is None and reference.has_missing[subspace].any():
            eligible_mask = ~np.isnan(reference.values[subspace]).any(axis=0)
        if eligible_mask is not None:
            sampled_rows, eligible_count = sampled_rows[eligible_mask[sampled_rows]], int(eligible_mask.sum())
        sampled_rows = sampled_rows[: self.subsample_size]

        max_bag_size = max(min(self.bag_size, eligible_count // 6, len(sampled_rows) // 3), SMALL_BAG_SIZE)
        large_bag_size = 2 ** (max_bag_size.bit_length() - 1)
        medium_bag_size = min(MEDIUM_BAG_SIZE, large_bag_size)
        sampled_rows = sampled_rows[: len(sampled_rows) // large_bag_size * large_bag_size]
        scored = reference if queries is None else queries
        if eligible_count < 2 or not len(sampled_rows):
            return np.full((len(BAG_SCALES), scored.row_count), np.nan, np.float32)

        subsample = reference.gather(subspace, sampled_rows, is_cached=queries is not None)
        source_rows = sampled_rows if queries is None else sampled_rows[:0]
        distances = np.empty((len(BAG_SCALES), scored.padded.shape[1]), np.float32)
        arguments = scored.padded, subspace, subsample, source_rows, medium_bag_size, large_bag_size
        map_in_threads(
            lambda blocks: compute_bag_distances(*arguments, blocks.start, blocks.stop, distances),
            split_by_cells(distances.shape[1] // BLOCK_ROW_COUNT, BLOCK_ROW_COUNT * subsample.size // _TERMS_PER_CELL),
        )
        return distances[:, : scored.row_count]


class _FittedBagged:
    def __init__(self, points: np.ndarray, bag_size: int, seed: int) -> None:
        self._origin = points[0]  # float32 cannot hold a large offset
        self._reference = PaddedColumns.from_points(points - self._origin)
        self._sampler = BagSampler(len(points), bag_size, seed, max(len(points), _MIN_SUBSAMPLE_SIZE))
        self.scores = self._compute_scores(None)

    def score(self, points: np.ndarray) -> np.ndarray:
        return self._compute_scores(PaddedColumns.from_points(points - self._origin))

    def _compute_scores(self, queries: PaddedColumns | None) -> np.ndarray:
        all_columns = np.arange(len(self._origin))
        return self._sampler.compute_distances(self._reference, all_columns, queries)[LARGE_BAG].astype(np.float64)
