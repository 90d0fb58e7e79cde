"""Subsets of a table's rows, held in memory."""

from dataclasses import dataclass

import numpy as np

TOP_ROW_COUNT = 10_000  # a result holds the values of this many of its highest-scoring rows


@dataclass(frozen=True)
class Rows:
    """The table positions, values and group IDs of some rows."""

    positions: np.ndarray
    values: np.ndarray  # in the user's units, NaN where missing
    groups: np.ndarray

    def take(self, indices: np.ndarray) -> Rows:
        return Rows(self.positions[indices], self.values[indices], self.groups[indices])

    def concatenate(self, *others: Rows) -> Rows:
        parts = (self, *others)
        return Rows(
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.groups for part in parts]),
        )

    def find_indices(self, positions: np.ndarray) -> np.ndarray:
        """Return the index of each table position among these rows, or -1."""
        if len(self.positions) == 0:
            return np.full(len(positions), -1)
        sort_order = np.argsort(self.positions, kind="stable")
        insertion_points = np.searchsorted(self.positions, positions, sorter=sort_order)
        candidate_indices = sort_order[np.minimum(insertion_points, len(sort_order) - 1)]
        return np.where(self.positions[candidate_indices] == positions, candidate_indices, -1)


@dataclass(frozen=True)
class Sample(Rows):
    """Rows drawn at random from the whole table, in the table's order."""

    draw_order: np.ndarray  # the order of drawing: every prefix of that order is a uniform sample too

    def select_first(self, count: int) -> np.ndarray:
        """Return the ascending indices of the first `count` non-empty rows that were drawn."""
        usable_indices = np.flatnonzero(find_nonempty_rows(self.values))
        return usable_indices if len(usable_indices) <= count else self.limit(usable_indices, count)

    def limit(self, indices: np.ndarray, count: int) -> np.ndarray:
        """Return, ascending, the `count` of these indices that were drawn first."""
        return np.sort(indices[np.argsort(self.draw_order[indices])[:count]])

    def drop_rows(self) -> Sample:
        """Return an empty sample with the same columns and dtypes."""
        return Sample(self.positions[:0], self.values[:0], self.groups[:0], self.draw_order[:0])


def find_nonempty_rows(values: np.ndarray) -> np.ndarray:
    """Return the mask of rows with at least one value."""
    is_empty = np.isnan(values[:, :1]).all(axis=1)  # the first column decides most rows
    is_empty[is_empty] = np.isnan(values[is_empty]).all(axis=1)
    return ~is_empty


def take_rows(values: np.ndarray, group_ids: np.ndarray | None, offsets: np.ndarray, block_start: int = 0) -> Rows:
    """Take the rows at `offsets` from a block that begins at the table position `block_start`."""
    row_groups = np.zeros(len(offsets), np.int64) if group_ids is None else np.asarray(group_ids[offsets], np.int64)
    return Rows(offsets + block_start, values[offsets], row_groups)


def find_top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the highest scores, descending. Ties keep their order, and NaN is excluded."""
    min_score = -np.inf
    if 0 < count < len(scores):
        min_score = np.fmax(-np.partition(-scores, count - 1)[count - 1], min_score)
    candidate_indices = np.flatnonzero(scores >= min_score)
    return candidate_indices[np.argsort(-scores[candidate_indices], kind="stable")[:count]]
