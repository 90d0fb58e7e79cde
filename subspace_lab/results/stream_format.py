"""The charts' model and alarms as JSON settings and named arrays. The field names of their tuples are stored."""

from typing import Any

import numpy as np

from ..monitoring.alarms import Alarms, StreamEvidence
from ..monitoring.baseline import Baseline
from ..monitoring.model import StreamModel
from ..monitoring.timeline import Timeline
from ..monitoring.totals import RunningTotals
from .json_codec import decode_value, encode_value

type Arrays = dict[str, np.ndarray]

_MODEL_SETTING_NAMES = ("column_count", "base_score", "row_score_slope", "notes")


def encode_stream_model(model: StreamModel, arrays: Arrays) -> Any:
    """Return the settings, and add to `arrays`."""
    if model.baselines:
        arrays |= _name_arrays("baseline", Baseline(*map(np.stack, zip(*model.baselines.values(), strict=True))))
    if model.totals is not None:
        arrays |= _name_arrays("totals", model.totals)
    settings = {name: getattr(model, name) for name in _MODEL_SETTING_NAMES}
    return encode_value(settings | {"timeline": model.timeline._asdict(), "series": list(model.baselines)})


def decode_stream_model(encoded: Any, arrays: Arrays) -> StreamModel:
    settings, stacked = decode_value(encoded), _read_arrays("baseline", Baseline, arrays)
    return StreamModel(
        timeline=Timeline(**settings["timeline"]),
        baselines={key: Baseline(*(part[index] for part in stacked)) for index, key in enumerate(settings["series"])},
        totals=_read_arrays("totals", RunningTotals, arrays),
        **{name: settings[name] for name in _MODEL_SETTING_NAMES},
    )


def encode_evidence(evidence: StreamEvidence | None) -> Arrays:
    if evidence is None:
        return {}
    others = {f"charts_{name}": np.asarray(getattr(evidence, name)) for name in StreamEvidence._fields[1:]}
    return _name_arrays("alarm", evidence.alarms) | others


def decode_evidence(arrays: Arrays) -> StreamEvidence | None:
    if (alarms := _read_arrays("alarm", Alarms, arrays)) is None:
        return None
    return StreamEvidence(
        alarms, float(arrays["charts_base_score"]), arrays["charts_mask_bounds"], arrays["charts_masked_cells"]
    )


def _name_arrays(prefix: str, parts: Any) -> Arrays:
    return {f"{prefix}_{name}": part for name, part in parts._asdict().items()}


def _read_arrays(prefix: str, tuple_type: Any, arrays: Arrays) -> Any:
    names = [f"{prefix}_{name}" for name in tuple_type._fields]
    return tuple_type(*(arrays[name] for name in names)) if names[0] in arrays else None
