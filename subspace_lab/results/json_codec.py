"""Methods, models and names as JSON. Decoding runs no code but that of known classes.

The tags ("time", "tuple", "configured" and so on) are part of the saved format.
"""

import importlib
import re
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..models.base import Fitted, Model
from ..parameters import Configured
from ..registry import find_stored_class
from ..search.base import Method

# Only these packages' estimators are constructed, because a file may be untrusted.
_TRUSTED_MODULES = re.compile(r"(sklearn\.(?!externals|tests|conftest)[a-z]\w*(\._\w+)*|pyod\.models\.[a-z]\w*)")
# These parameters make an estimator load code or pickles from a path that the file would choose.
_LOADING_PARAMETERS = re.compile(r"memory|encoder|.*(path|loc|dir|file|checkpoint|weights_url).*")


@dataclass(frozen=True, repr=False)
class Absent(Model):
    """A placeholder for a detector that cannot be stored. Its class name is part of the saved format."""

    description: str = ""

    def fit(self, points: np.ndarray, seed: int = 0) -> Fitted:
        raise InputError(f"A file cannot hold {self.description}; pass that detector to load as model=.")

    def __repr__(self) -> str:
        return self.description


class UnstorableValueError(InputError):
    """A value that JSON cannot represent, or that must not be constructed from a file."""


def encode_value(value: Any) -> Any:
    """Return JSON data that `decode_value` turns into an equal value."""
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return {"time": str(value)}
    if type(value) is date:
        return {"date": value.isoformat()}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return {"array": encode_value(value.tolist())}
    if isinstance(value, list):
        return [encode_value(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode_value(list(value))}
    if isinstance(value, dict):
        return {"pairs": [encode_value([key, item]) for key, item in value.items()]}
    if isinstance(value, Configured):
        parameters = {item.name: getattr(value, item.name) for item in fields(value) if item.init}
        return {"configured": type(value).__name__, "parameters": _encode_parameters(parameters)}
    if hasattr(value, "get_params") and not isinstance(value, type):
        parameters, cls = value.get_params(deep=False), type(value)
        _validate_trusted(cls.__module__, parameters)
        return {"estimator": [_get_public_module(cls), cls.__name__], "parameters": _encode_parameters(parameters)}
    raise UnstorableValueError(f"{value!r} cannot be stored; use text or numbers for names and parameters.")


def decode_value(encoded: Any) -> Any:
    """Invert `encode_value`."""
    if isinstance(encoded, list):
        return [decode_value(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    parameters = {name: decode_value(value) for name, value in encoded.get("parameters", {}).items()}
    match encoded:
        case {"time": text}:
            return pd.Timestamp(text)
        case {"date": text}:
            return date.fromisoformat(text)
        case {"array": items}:
            return np.array(decode_value(items))
        case {"tuple": items}:
            return tuple(decode_value(items))
        case {"pairs": pairs}:
            return dict(decode_value(pairs))
        case {"configured": class_name}:
            return find_stored_class(class_name)(**parameters)
        case {"estimator": [module_name, class_name]}:
            _validate_trusted(module_name, parameters)
            return _import_estimator_class(module_name, class_name)(**parameters)
    raise UnstorableValueError(f"It holds an unknown kind of value, {list(encoded)}.")


def decode_method(encoded: Any, scoring_version: int) -> Method:
    """Decode a method. For another scoring version, drop the parameters that the method no longer has."""
    cls = find_stored_class(encoded["configured"])
    if not issubclass(cls, Method):
        raise UnstorableValueError(f"It asks for {cls.__name__}, which is no method.")
    parameters = encoded["parameters"]
    if scoring_version != cls.scoring_version:
        parameters = {item.name: parameters[item.name] for item in fields(cls) if item.name in parameters}
    return decode_value(encoded | {"parameters": parameters})


def replace_unstorable_model(model: Model) -> Model:
    """Return `model` if it can be encoded, or else a placeholder with its description."""
    try:
        encode_value(model)
    except UnstorableValueError:
        return Absent(" ".join(repr(model).split()))
    return model


def decode_model(encoded: Any) -> Model:
    """Decode a model. If its package is missing or has changed, return a placeholder, so that the scores still load."""
    try:
        return decode_value(encoded)
    except (ImportError, AttributeError, TypeError) as error:
        return Absent(f"a detector that this installation cannot build ({error})")


def _encode_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: encode_value(value) for name, value in parameters.items()}


def _get_public_module(cls: type) -> str:
    """scikit-learn's private modules move between its versions."""
    return cls.__module__.partition("._")[0]


def _validate_trusted(module_name: str, parameters: dict[str, Any]) -> None:
    loading_names = [name for name, value in parameters.items() if _LOADING_PARAMETERS.fullmatch(name) and value]
    if loading_names or not _TRUSTED_MODULES.fullmatch(module_name):
        raise UnstorableValueError(
            f"It asks for code from {module_name} {loading_names or ''}, which is not loaded from a file."
        )


def _import_estimator_class(module_name: str, class_name: str) -> type:
    cls = getattr(importlib.import_module(module_name), class_name)
    is_estimator = isinstance(cls, type) and hasattr(cls, "get_params") and hasattr(cls, "fit")
    if not is_estimator or _get_public_module(cls) != module_name:
        raise UnstorableValueError(f"It asks for {module_name}.{class_name}, which is no estimator.")
    return cls
