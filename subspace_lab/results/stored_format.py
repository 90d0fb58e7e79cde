"""The names under which a result is stored, and how it is rebuilt from them.

These names are the file format: renaming a field in the code never changes them. To store something more:

1. Add it to `STORED_SETTINGS` (JSON values) or `STORED_ARRAYS`, and read it in `build_scored_table`.
2. Give older files a value for it in `migrations.py`.
3. If `FORMAT_VERSION` has been released, increase it. At each release, add fixtures with `write_fixtures.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..data import blocks
from ..data.layout import Layout
from ..data.scaling import Scaling
from ..data.table import Array
from ..pipeline.constants import Constants
from ..pipeline.fitted_state import FittedState
from ..pipeline.reference_groups import ReferenceGroup
from ..pipeline.refitting import format_refit_note
from ..pipeline.rows import Rows, Sample
from ..pipeline.scored_table import ScoredTable, StoredDiagnosis
from ..search.base import SearchResult
from ..temporal.episodes import Episodes
from .json_codec import decode_method, decode_model, decode_value, encode_value, replace_unstorable_model
from .reviews import decode_reviews, encode_reviews

FORMAT_VERSION = 2
_DETAIL_ARRAY_NAME = "detail{index}"  # for each name in the setting "details"

STORED_SETTINGS: dict[str, Callable[[ScoredTable], Any]] = {
    "method": lambda result: result.method,
    "scoring_version": lambda result: result.fitted_state.scoring_version,
    "model": lambda result: replace_unstorable_model(result.model),
    "seed": lambda result: result.seed,
    "columns": lambda result: result.columns,
    "constants": lambda result: result.fitted_state.constants.columns,
    "group_names": lambda result: result.fitted_state.group_names,
    "pooled_group_index": lambda result: result.fitted_state.pooled_index,
    "listed": lambda result: result.fitted_state.search_result.reported_count,
    "search_notes": lambda result: result.fitted_state.search_result.notes,
    "details": lambda result: list(result.details),
    "threshold": lambda result: result.threshold,
    "has_custom_threshold": lambda result: result.has_custom_threshold,
    "time_name": lambda result: result.layout.time_name,
    "categories": lambda result: result.categories,
    "periods": lambda result: result.fitted_state.periods,
    "rules": lambda result: result.stored_rules,
    "names_stored_subspaces": lambda result: result.names_stored_subspaces,
    "reviews": lambda result: encode_reviews(result.reviews),
    "units": lambda result: result.units,
    "ignored": lambda result: result.ignored,
    # The refit note depends on the version that loads the file.
    "notes": lambda result: tuple(note for note in result.notes if note != format_refit_note(result.fitted_state)),
    "opening": lambda result: {name: _convert_collection(value) for name, value in result.load_options.items()},
    "files": lambda result: [str(file) for file in result.files],
}

STORED_ARRAYS: dict[str, Callable[[ScoredTable], np.ndarray]] = {
    "codes": lambda result: result.fitted_state.sentinels,
    "constant_values": lambda result: result.fitted_state.constants.values,
    "constant_codes": lambda result: result.fitted_state.constants.sentinels,
    "searched": lambda result: result.fitted_state.search_indices,
    "cohort_of_group": lambda result: result.fitted_state.reference_index_of_group,
    "reference": lambda result: np.concatenate([group.reference for group in result.fitted_state.reference_groups]),
    "reference_sizes": lambda result: np.array(
        [len(group.reference) for group in result.fitted_state.reference_groups]
    ),
    "centre": lambda result: np.array([group.scaling.centre for group in result.fitted_state.reference_groups]),
    "spread": lambda result: np.array([group.scaling.spread for group in result.fitted_state.reference_groups]),
    "subspaces": lambda result: np.concatenate(result.fitted_state.search_result.subspaces).astype(np.int32),
    "subspace_sizes": lambda result: np.array(list(map(len, result.fitted_state.search_result.subspaces)), np.int32),
    "sample_positions": lambda result: result.fitted_state.sample.positions,
    "sample_values": lambda result: result.fitted_state.sample.values,
    "sample_groups": lambda result: result.fitted_state.sample.groups,
    "sample_turn": lambda result: result.fitted_state.sample.draw_order,
    "top_positions": lambda result: result.top_rows.positions,
    "top_values": lambda result: result.top_rows.values,
    "top_groups": lambda result: result.top_rows.groups,
}

# The diagnosis of the sampled and top rows, by the fields of `RowDiagnosis`. A migrated file has none.
_DIAGNOSED_POSITIONS_NAME = "diagnosed_positions"
STORED_DIAGNOSIS_NAMES = {
    "causes": "causes",
    "is_attribute": "attribute_mask",
    "suspects": "suspects",
    "intervals": "suspect_intervals",
    "cell_scores": "cell_scores",
    "is_suspect": "suspect_mask",
    "predicted_values": "predicted_values",
}

# By the fields of `Episodes`. A result that did not use time has none.
STORED_EPISODE_NAMES = {
    "columns": "episode_columns",
    "first_positions": "episode_first_positions",
    "last_positions": "episode_last_positions",
    "kinds": "episode_kinds",
    "z_scores": "episode_z_scores",
    "sizes": "episode_sizes",
}


@dataclass(frozen=True)
class StoredResult:
    """The content of a file."""

    dataset: xr.Dataset  # the root group: `ScoredTable.to_dataset()`
    settings: dict[str, Any]  # encoded by `json_codec`
    arrays: dict[str, np.ndarray]
    is_lazy: bool = False  # whether the variables of `dataset` stay on disk

    def decode_setting(self, name: str) -> Any:
        return decode_value(self.settings[name])

    def split_array(self, name: str, sizes_name: str) -> list[np.ndarray]:
        return np.split(self.arrays[name], np.cumsum(self.arrays[sizes_name])[:-1])

    def flatten_variable(self, name: str) -> Array:
        variable = self.dataset.variables[name]
        if not self.is_lazy:
            return variable.values.reshape(-1)
        chunks = blocks.compute_row_chunks(variable.shape, 8, [(size,) for size in variable.shape])
        return variable.chunk(dict(zip(variable.dims, chunks, strict=True))).data.reshape(-1)

    def build_layout(self, time_name: Any) -> Layout:
        scores = self.dataset["score"]
        return Layout(tuple(map(str, scores.dims)), scores.shape, scores.coords.to_dataset().load().coords, time_name)


def build_stored_result(result: ScoredTable) -> StoredResult:
    """Collect what a file of the current format holds."""
    settings = {name: encode_value(get_value(result)) for name, get_value in STORED_SETTINGS.items()}
    arrays = {name: get_array(result) for name, get_array in STORED_ARRAYS.items()}
    for index, values in enumerate(result.details.values()):
        arrays[_DETAIL_ARRAY_NAME.format(index=index)] = np.asarray(values)
    if (diagnosis := result.stored_diagnosis) is not None:
        arrays[_DIAGNOSED_POSITIONS_NAME] = diagnosis.positions
        arrays |= {name: diagnosis.arrays[field] for field, name in STORED_DIAGNOSIS_NAMES.items()}
    if result.episodes is not None:
        arrays |= {name: getattr(result.episodes, field) for field, name in STORED_EPISODE_NAMES.items()}
    return StoredResult(result.to_dataset(), settings, arrays)


def build_scored_table(stored: StoredResult) -> ScoredTable:
    """Rebuild a result from a file of the current format."""
    state, arrays = _build_fitted_state(stored), stored.arrays
    refit_notes = [format_refit_note(state)] if state.is_outdated else []
    return ScoredTable(
        fitted_state=state,
        layout=stored.build_layout(stored.decode_setting("time_name")),
        row_scores=stored.flatten_variable("score"),
        row_best=stored.flatten_variable("best_subspace"),
        row_truth=stored.flatten_variable("truth") if "truth" in stored.dataset.data_vars else None,
        top_rows=Rows(arrays["top_positions"], arrays["top_values"], arrays["top_groups"]),
        threshold=stored.decode_setting("threshold"),
        has_custom_threshold=stored.decode_setting("has_custom_threshold"),
        stored_diagnosis=_build_diagnosis(arrays),
        episodes=_build_episodes(arrays),
        stored_rules=stored.decode_setting("rules"),
        names_stored_subspaces=stored.decode_setting("names_stored_subspaces"),
        reviews=decode_reviews(stored.decode_setting("reviews")),
        units=stored.decode_setting("units"),
        ignored=stored.decode_setting("ignored"),
        notes=(*stored.decode_setting("notes"), *refit_notes),
        load_options=stored.decode_setting("opening"),
        files=tuple(map(Path, stored.decode_setting("files"))),
    )


def _build_diagnosis(arrays: dict[str, np.ndarray]) -> StoredDiagnosis | None:
    if _DIAGNOSED_POSITIONS_NAME not in arrays:
        return None
    return StoredDiagnosis(
        arrays[_DIAGNOSED_POSITIONS_NAME], {field: arrays[name] for field, name in STORED_DIAGNOSIS_NAMES.items()}
    )


def _build_episodes(arrays: dict[str, np.ndarray]) -> Episodes | None:
    if STORED_EPISODE_NAMES["kinds"] not in arrays:
        return None
    return Episodes(**{field: arrays[name] for field, name in STORED_EPISODE_NAMES.items()})


def _build_fitted_state(stored: StoredResult) -> FittedState:
    arrays, scoring_version = stored.arrays, stored.decode_setting("scoring_version")
    pooled_index = stored.decode_setting("pooled_group_index")
    reference_groups = [
        ReferenceGroup(reference, Scaling(arrays["centre"][index], arrays["spread"][index]), index == pooled_index)
        for index, reference in enumerate(stored.split_array("reference", "reference_sizes"))
    ]
    return FittedState(
        method=decode_method(stored.settings["method"], scoring_version),
        model=decode_model(stored.settings["model"]),
        seed=stored.decode_setting("seed"),
        scoring_version=scoring_version,
        columns=stored.decode_setting("columns"),
        sentinels=arrays["codes"],
        constants=Constants(stored.decode_setting("constants"), arrays["constant_values"], arrays["constant_codes"]),
        sample=Sample(
            arrays["sample_positions"], arrays["sample_values"], arrays["sample_groups"], arrays["sample_turn"]
        ),
        search_indices=arrays["searched"],
        categories=stored.decode_setting("categories"),
        periods=stored.decode_setting("periods"),
        group_names=stored.decode_setting("group_names"),
        reference_groups=reference_groups,
        reference_index_of_group=arrays["cohort_of_group"],
        search_result=_build_search_result(stored),
    )


def _build_search_result(stored: StoredResult) -> SearchResult:
    detail_names = stored.decode_setting("details")
    return SearchResult(
        subspaces=[tuple(indices.tolist()) for indices in stored.split_array("subspaces", "subspace_sizes")],
        quality=stored.dataset["subspace_quality"].values,
        reported_count=stored.decode_setting("listed"),
        details={name: stored.arrays[_DETAIL_ARRAY_NAME.format(index=i)] for i, name in enumerate(detail_names)},
        notes=stored.decode_setting("search_notes"),
    )


def _convert_collection(value: Any) -> Any:
    """Convert a collection of names, such as a pandas Index or a set, to a list."""
    return list(value) if hasattr(value, "__len__") and not isinstance(value, str | dict) else value
