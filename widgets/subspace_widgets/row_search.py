"""A text search over all rows of a result, by their labels and the other text that accompanies them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import subspace_lab as sl
from subspace_lab.plots.style import LABEL_SEPARATOR, format_row_labels

from .grid import normalize_text

MAX_SEARCHED_ROWS = 5_000_000


class TextField(NamedTuple):
    """One text for each row, as distinct texts and an array of indices into them. The index -1 is for no text."""

    texts: np.ndarray
    text_indices: np.ndarray

    @classmethod
    def from_texts(cls, texts: Iterable[str], text_indices: np.ndarray) -> TextField:
        return cls(np.array([*map(normalize_text, texts), ""], np.dtypes.StringDType()), text_indices)


class RowSearch:
    """Searches the scores' coordinates and `further_fields`, whose `text_indices` have the shape of the scores."""

    def __init__(self, result: sl.Result, further_fields: Iterable[TextField] = ()) -> None:
        scores = result.scores
        self._shape = scores.shape
        # The levels of a MultiIndex are coordinates of their own.
        multi_index_dims = [dim for dim in scores.dims if isinstance(scores.indexes.get(dim), pd.MultiIndex)]
        names = [name for name in dict.fromkeys([*scores.dims, *scores.coords]) if name not in multi_index_dims]
        self._fields = [_create_coordinate_field(scores[name], scores) for name in names if scores[name].ndim]
        self._fields += further_fields

    def find_rows(self, query: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rows that contain every word of `query`, and of those that it names exactly."""
        query = normalize_text(query).strip()
        label_parts = [part.strip() for part in query.split(LABEL_SEPARATOR.strip()) if part.strip()]
        exact_positions = self._match_all(label_parts, lambda texts, part: texts == part)
        if len(label_parts) > 1 and len(exact_positions):
            return exact_positions, exact_positions
        words = query.replace(LABEL_SEPARATOR.strip(), " ").replace(", ", " ").split()
        return self._match_all(words, lambda texts, word: np.strings.find(texts, word) >= 0), exact_positions

    def _match_all(self, terms: list[str], match_texts: Callable[[np.ndarray, str], np.ndarray]) -> np.ndarray:
        match_mask = np.ones(self._shape, bool)
        for term in terms:
            term_mask = np.zeros(self._shape, bool)
            for field in self._fields:
                term_mask |= match_texts(field.texts, term)[field.text_indices]
            match_mask &= term_mask
        return np.flatnonzero(match_mask)


def _create_coordinate_field(coordinate: xr.DataArray, scores: xr.DataArray) -> TextField:
    is_index = coordinate.name in coordinate.indexes or coordinate.name in coordinate.dims
    values = coordinate.to_index() if is_index else pd.Index(coordinate.to_numpy().ravel())
    if isinstance(values, pd.MultiIndex):
        values = values.get_level_values(coordinate.name)
    text_indices, distinct_values = values.factorize()
    broadcastable_indices = xr.Variable(coordinate.dims, text_indices.reshape(coordinate.shape)).set_dims(scores.dims)
    texts = format_row_labels(distinct_values.rename(coordinate.name))
    return TextField.from_texts(texts, broadcastable_indices.to_numpy())
