"""Keeps a workbench's settings and decisions in its notebook, and restores them in a new kernel.

The scores are not stored. They are computed again, which gives the same result for the same data and seed.
"""

import ast
import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import subspace_lab as sl

from .cell_storage import CellStorage
from .cluster_monitor import NOTEBOOK_CLIENT
from .components import format_count
from .overview import Overview
from .request import LOAD_OPTIONS, RUN_OPTIONS, RunRequest
from .sources import DataSource, create_source
from .state import State
from .stored_reviews import StoredReview, apply_reviews, encode_reviews

_FORMAT_VERSION = 1
# A notebook may come from someone else, so it restores no option that writes a file, such as `out`.
_STORED_OPTIONS = (*LOAD_OPTIONS, *RUN_OPTIONS)
_DECODING_ERRORS = (AttributeError, LookupError, TypeError, ValueError, SyntaxError)
_OBSERVED_ATTRIBUTES = ("source", "method", "model", "options", "result", "cluster_monitor")


class Session:
    """Restores `state` from `storage`, and then writes each change to it.

    The stored settings apply only while the cell passes the same arguments, so that editing the cell takes effect.
    Reviews belong to their data: they are carried over to each new result of it, whatever the settings.
    """

    def __init__(self, state: State, storage: CellStorage) -> None:
        self._state = state
        self._storage = storage
        self._given_source, self._given_method, self._given_model = state.source, state.method, state.model
        self._given_options = state.options
        self._arguments = self._encode_current_settings() | {"result": _summarize_result(state.result)}
        self._pending_request: RunRequest | None = None
        self._stored_run: dict[str, Any] | None = None
        self._stored_threshold: float | None = None
        self._is_threshold_pending = False
        self._overview: Overview | None = None
        self._reviewed_result: sl.Result | None = None
        self._data_key = ""
        self._reviews_by_data: dict[str, list[StoredReview]] = defaultdict(list)
        self._unmatched_reviews: list[StoredReview] = []  # of the current data, whose rows its result lacks
        with state.lock:
            self._initial_content = self._encode_content()
            content = storage.initial_content
            if content.get("format") == _FORMAT_VERSION:
                try:
                    self._reviews_by_data.update(content["reviews"])
                    if content["arguments"] == self._arguments:
                        self._restore(content)
                except _DECODING_ERRORS as error:
                    state.change(error=sl.InputError(f"The settings in this notebook could not be restored: {error}"))
            state.add_observer(_OBSERVED_ATTRIBUTES, self._on_state_change)
            self._restore_decisions()
        storage.on_connected(self._resume_run)

    def _restore(self, content: dict[str, Any]) -> None:
        state = self._state
        source, method, model, options = self._decode_settings(content["settings"])
        state.change(method=method, model=model, options=options)
        if source is not None and (source is not self._given_source or options != self._given_options):
            state.open_data(source, **options)
        if content["run"] is not None:
            run_settings = self._decode_settings(content["run"])
            self._pending_request = RunRequest(*run_settings) if run_settings[0] else None
        self._stored_run = content["run"]
        self._stored_threshold = None if content["threshold"] is None else float(content["threshold"])
        self._is_threshold_pending = True
        cluster = content["cluster"]
        if cluster in ("embedded", NOTEBOOK_CLIENT) and cluster != self._initial_content["cluster"]:
            state.connect(NOTEBOOK_CLIENT if cluster == NOTEBOOK_CLIENT else cluster)
        elif cluster != self._initial_content["cluster"]:
            # A scheduler receives the data and can run code here, so only the user connects to one.
            state.suggested_address = str(cluster)
            state.connect("")

    def _resume_run(self) -> None:
        with self._state.lock:
            request, self._pending_request = self._pending_request, None
            if request and self._state.result is None and not self._state.suggested_address:
                self._state.run(request)

    def _restore_decisions(self) -> None:
        """Give a new result the stored threshold and reviews."""
        state = self._state
        if state.result is None or state.overview is self._overview:
            return
        self._overview, result = state.overview, state.result
        if self._is_threshold_pending and self._stored_threshold is not None and self._encode_run() == self._stored_run:
            result = result.with_threshold(self._stored_threshold)
        self._is_threshold_pending = False
        result = self._restore_reviews(result)
        if result is not state.result:
            next_positions = result.ranking(1, reviewed=False)
            state.change(result=result, row=int(next_positions[0]) if len(next_positions) else state.row)
        if self._unmatched_reviews:
            review_text = format_count(len(self._unmatched_reviews), "review")
            state.change(notice=f"{review_text} in this notebook could not be matched to a row of this data.")

    def _restore_reviews(self, result: sl.Result) -> sl.Result:
        source = self._overview.request.source if self._overview and self._overview.request else self._state.source
        data_key = ": ".join(source.reference) if source else f"result: {self._arguments['result']}"
        previous_result, is_same_data = self._reviewed_result, data_key == self._data_key
        self._data_key = data_key
        stored_reviews = self._reviews_by_data[data_key]
        if previous_result and is_same_data and len(previous_result.reviews):
            # The previous result has the rows' values, so it also recognises them after a change of columns.
            with suppress(sl.InputError):
                carried_result = result.mark_rows(previous_result.reviews)
                if len(carried_result.reviews) >= len(previous_result.reviews):
                    result, stored_reviews = carried_result, self._unmatched_reviews
        self._unmatched_reviews = stored_reviews
        with suppress(*_DECODING_ERRORS):  # damaged reviews stay unmatched, which is reported
            result, self._unmatched_reviews = apply_reviews(result, stored_reviews)
        return result

    def _on_state_change(self, _changed: set[str]) -> None:
        self._restore_decisions()
        if (result := self._state.result) is not self._reviewed_result and result is not None:
            self._reviewed_result = result
            self._reviews_by_data[self._data_key] = [*self._unmatched_reviews, *encode_reviews(result)]
        content = self._encode_content()
        # An untouched workbench does not modify its notebook.
        if content != self._initial_content or self._storage.content_json or self._storage.initial_content:
            self._storage.write(content)

    def _encode_content(self) -> dict[str, Any]:
        state = self._state
        run, threshold = self._stored_run, self._stored_threshold  # kept until the result is computed again
        if state.result is not None and state.overview is not None:
            run, threshold = self._encode_run(), state.result.threshold
            if threshold == state.overview.initial_threshold or not math.isfinite(threshold):
                threshold = None
        target = state.cluster_monitor.target
        return {
            "format": _FORMAT_VERSION,
            "arguments": self._arguments,
            "settings": self._encode_current_settings(),
            "cluster": (target or state.suggested_address or None) if isinstance(target, str) else None,
            "run": run,
            "threshold": threshold,
            "reviews": {key: reviews for key, reviews in self._reviews_by_data.items() if reviews},
        }

    def _encode_current_settings(self) -> dict[str, Any]:
        return _encode_settings(self._state.source, self._state.method, self._state.model, self._state.options)

    def _encode_run(self) -> dict[str, Any] | None:
        request = self._state.overview.request if self._state.overview else None
        return _encode_settings(request.source, request.method, request.model, request.options) if request else None

    def _decode_settings(self, settings: dict[str, Any]) -> tuple[Any, Any, Any, dict[str, Any]]:
        """Invert `_encode_settings`. Whatever could not be encoded came from the cell, and is taken from it again."""
        is_given_source = settings["source"] == self._arguments["source"]
        options = {name: value for name, value in self._given_options.items() if name not in _STORED_OPTIONS}
        for name, literal in settings["options"].items():
            if name in _STORED_OPTIONS:
                options[name] = self._given_options[name] if literal is None else ast.literal_eval(literal)
        return (
            self._given_source if is_given_source else create_source(*settings["source"]),
            _decode_instance(settings["method"], sl.methods(), self._given_method),
            _decode_instance(settings["model"], sl.outlier_models(), self._given_model),
            options,
        )


def _encode_settings(source: DataSource | None, method: Any, model: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "source": list(source.reference) if source else None,
        "method": _encode_instance(method, sl.methods()),
        "model": _encode_instance(model, sl.outlier_models()),
        "options": {name: _encode_literal(value) for name, value in options.items() if name in _STORED_OPTIONS},
    }


def _encode_literal(value: Any) -> str | None:
    """Return `value` as a Python literal, which keeps tuples and integer keys as JSON does not; None if it has none."""
    if isinstance(value, str | int | float | list | tuple | dict | None):
        with suppress(ValueError, SyntaxError):
            ast.literal_eval(repr(value))
            return repr(value)
    return None


def _encode_instance(instance: Any, classes_by_name: dict[str, Any]) -> dict[str, Any] | None:
    if instance is None:
        return None
    class_name = next((name for name, listed in classes_by_name.items() if listed is type(instance)), None)
    parameters = _encode_literal(instance.get_parameters()) if class_name else None
    return {"name": class_name, "parameters": parameters}


def _decode_instance(encoded: dict[str, Any] | None, classes_by_name: dict[str, Any], given_instance: Any) -> Any:
    if encoded is None:
        return None
    if encoded["parameters"] is None or encoded == _encode_instance(given_instance, classes_by_name):
        return given_instance
    return classes_by_name[encoded["name"]](**ast.literal_eval(encoded["parameters"]))


def _summarize_result(result: sl.Result | None) -> str | None:
    """Identify a result that was passed in, so that a stored threshold is not applied to another one."""
    return None if result is None else repr((result.method, result.sizes["rows"], result.threshold))
