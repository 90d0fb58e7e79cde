"""Methods and models by name: the built-in ones, and those that users register."""

import inspect
from collections.abc import Iterator
from dataclasses import Field
from importlib import import_module
from typing import Any

from .errors import InputError
from .models.base import Model
from .parameters import Configured
from .search.base import Method
lazy from .models.external import External

_DEFAULT_METHOD_NAME = "Auto"
# Each built-in class with its module, which is imported on first use to keep start-up fast.
_BUILTIN_MODULES = {
    "Apriori": ".search.levelwise.configurable",
    "Auto": ".search.auto",
    "Enclus": ".search.levelwise.enclus",
    "Exhaustive": ".search.exhaustive",
    "FourS": ".search.fours.method",
    "FullSpace": ".search.fullspace",
    "HiCS": ".search.levelwise.hics",
    "Outres": ".search.outres",
    "RandomSubspaces": ".search.random_subspaces",
    "RefOut": ".search.refout.method",
    "RIS": ".search.levelwise.ris",
    "Bagged": ".models.bagged",
    "DB": ".models.db",
    "FastABOD": ".models.abod",
    "LOCI": ".models.loci",
    "LOF": ".models.lof",
    "Clique": ".clusters.clique",
    "DBSCAN": ".clusters.dbscan",
}
_BUILTIN_NAMES = {name.lower(): name for name in _BUILTIN_MODULES}
_registered_classes: dict[str, type] = {}  # by lower-case name


def register[T: Method | Model](cls: type[T]) -> type[T]:
    """Make a method or model available by its class name, in `detect`, the workbench and saved results.

    Parameters
    ----------
    cls : type
        A frozen dataclass that extends `Method` or `Model`. It replaces a registered class of the same name.

    Returns
    -------
    type
        `cls`, so that `register` works as a decorator. Write it above `@dataclass`.

    Raises
    ------
    InputError
        If `cls` is no complete method or model, or has the name of a built-in one.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> import subspace_lab as sl
    >>> @sl.register
    ... @dataclass(frozen=True)
    ... class LeadingColumns(sl.Method):
    ...     size: int = sl.parameter(2, "How many columns are used.", low=1)
    ...     def search(self, search):
    ...         return sl.SearchResult([tuple(range(self.size))], np.ones(1))
    >>> sl.detect(sl.planted(100, 4), "leadingcolumns").method
    LeadingColumns(size=2)
    """
    if not (isinstance(cls, type) and issubclass(cls, Method | Model)):
        raise InputError(f"register takes a subclass of Method or Model, not {cls!r}.")
    name = cls.__name__
    if inspect.isabstract(cls):
        raise InputError(f"{name} must implement {', '.join(sorted(cls.__abstractmethods__))}.")
    if any(isinstance(value, Field) for value in vars(cls).values()):
        raise InputError(f"{name} declares parameters, so it needs @dataclass(frozen=True) below @register.")
    if name.lower() in _BUILTIN_NAMES:
        raise InputError(f"{name} is the name of a built-in class; rename yours.")
    _registered_classes[name.lower()] = cls
    return cls


def methods() -> dict[str, type[Method]]:
    """List the built-in and registered methods.

    Returns
    -------
    dict
        Each method's class by its name. The default method is first.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.methods()["HiCS"] is sl.HiCS
    True
    """
    return _list_classes(Method)  # type: ignore[type-abstract]


def outlier_models() -> dict[str, type[Model]]:
    """List the built-in and registered outlier models.

    Returns
    -------
    dict
        Each model's class by its name.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> sl.outlier_models()["LOF"] is sl.LOF
    True
    """
    return _list_classes(Model)  # type: ignore[type-abstract]


def resolve_method(method: Any) -> Method:
    return resolve_instance(method, Method, "method")  # type: ignore[type-abstract]


def resolve_model(model: Any, method: Method) -> Model:
    if model is None:
        return method.create_default_model()
    if hasattr(model, "get_params") and not isinstance(model, type):
        return External(model)
    return resolve_instance(model, Model, "model")  # type: ignore[type-abstract]


def resolve_instance[T](choice: Any, base: type[T], keyword: str) -> T:
    """Return an instance of `base` unchanged, or create one with its defaults from a class or a name in any case."""
    candidate = _find_named_class(choice) if isinstance(choice, str) else choice
    if isinstance(candidate, type) and issubclass(candidate, base):
        return candidate()
    if isinstance(candidate, base):
        return candidate
    valid_names = ", ".join(name.lower() for name in _list_classes(base))
    hint = " That is an outlier model; pass it as model=." if base is Method and hasattr(candidate, "fit") else ""
    raise InputError(f"{keyword} must be one of {valid_names} or such an object, not {choice!r}.{hint}")


def find_stored_class(name: str) -> type[Configured]:
    """Find the class that a saved result names: built in, registered, or any imported subclass."""
    if name == "External":
        return External
    for cls in (_find_named_class(name), *_iterate_subclasses(Configured)):
        if cls is not None and cls.__name__ == name:
            return cls
    raise InputError(f"It was made with {name}, which is not defined here; import that class first.")


def _find_named_class(name: str) -> type | None:
    if builtin_name := _BUILTIN_NAMES.get(name.lower()):
        return getattr(import_module(_BUILTIN_MODULES[builtin_name], __package__), builtin_name)
    return _registered_classes.get(name.lower())


def _list_classes[T](base: type[T]) -> dict[str, type[T]]:
    builtin_names = sorted(_BUILTIN_MODULES, key=lambda name: (name != _DEFAULT_METHOD_NAME, name.lower()))
    classes = map(_find_named_class, [*builtin_names, *_registered_classes])
    return {cls.__name__: cls for cls in classes if cls is not None and issubclass(cls, base)}


def _iterate_subclasses(base: Any) -> Iterator[type]:
    """Yield the newest definitions first, because running a notebook cell again redefines its classes."""
    for subclass in reversed(base.__subclasses__()):
        yield subclass
        yield from _iterate_subclasses(subclass)
