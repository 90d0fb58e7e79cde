"""Declared parameters, and the validation of arguments."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import Field, dataclass, field, fields
from inspect import Parameter, cleandoc, signature
from numbers import Integral, Real
from typing import Any
lazy from difflib import get_close_matches

from .errors import InputError
from .formatting import format_name_list

_SPEC_KEY = "spec"
_NUMPYDOC_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)
# Keywords of scikit-learn and pandas, with the equivalent keyword and its value.
_FOREIGN_KEYWORDS = {"contamination": ("share", ""), "random_state": ("seed", "")} | {
    option: ("reading", f"{{{option!r}: ...}}") for option in ("sep", "decimal", "header", "na_values", "encoding")
}


@dataclass(frozen=True)
class ParameterSpec:
    """A parameter's help text, type and valid values. Bounds are inclusive unless `exclusive`."""

    help: str
    kind: type
    low: float | None = None
    high: float | None = None
    exclusive: bool = False
    choices: Sequence[str] = ()

    def validate(self, name: str, value: Any) -> Any:
        """Return `value` as a built-in type, or raise an InputError that describes the valid values."""
        if not self._is_valid(value):
            raise InputError(f"{name} must be {self.describe_values()}, not {value!r}.")
        return self.kind(value)

    def describe_values(self) -> str:
        """Describe the valid values as a noun phrase."""
        if self.choices:
            return "one of " + ", ".join(map(repr, self.choices))
        bounds = []
        if self.low is not None:
            bounds.append(f"above {self.low}" if self.exclusive else f"of at least {self.low}")
        if self.high is not None:
            bounds.append(f"below {self.high}" if self.exclusive else f"at most {self.high}")
        type_names: dict[type, str] = {bool: "True or False", int: "a whole number", float: "a number"}
        type_name = type_names.get(self.kind, f"a {self.kind.__name__}")
        return f"{type_name} {' and '.join(bounds)}".strip()

    def _is_valid(self, value: Any) -> bool:
        if self.choices:
            return isinstance(value, str) and value in self.choices
        if self.kind not in (int, float):
            return isinstance(value, self.kind)
        if isinstance(value, bool) or not isinstance(value, Integral if self.kind is int else Real):
            return False
        lower_bound = float("-inf") if self.low is None else self.low
        upper_bound = float("inf") if self.high is None else self.high
        if self.exclusive:
            return lower_bound < float(value) < upper_bound
        return lower_bound <= float(value) <= upper_bound


def parameter(default: Any, help: str, *, kind: type | None = None, **limits: Any) -> Any:
    """Declare a parameter of a `Method` or `Model`, with its default, validation and help text.

    Parameters
    ----------
    default : bool, int, float, str or None
        The default value. None means that the value is chosen from the data, and requires `kind`.
    help : str
        One sentence. The class docstring, the workbench and `subspace-lab methods` show it.
    kind : type, optional
        The parameter's type. By default, the type of `default`.
    **limits
        `low` and `high` bounds, `exclusive=True` to exclude the bounds, or the valid strings as `choices`.

    Returns
    -------
    dataclasses.Field
        A field for a frozen dataclass.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import subspace_lab as sl
    >>> @dataclass(frozen=True)
    ... class Ridged(sl.LOF):
    ...     ridge: float = sl.parameter(0.1, "Added to each variance.", low=0)
    >>> Ridged(ridge=2).get_parameters()
    {'k': 10, 'ridge': 2.0}
    """
    return field(default=default, metadata={_SPEC_KEY: ParameterSpec(help, kind or type(default), **limits)})


@dataclass(frozen=True)
class Configured:
    """Base class of methods and models: an immutable, validated set of parameters.

    A subclass's docstring gets a numpydoc "Parameters" section from its declared parameters.
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # This runs before the dataclass decorator, so the subclass's own fields are still class attributes.
        own_fields = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        declared_fields = {
            name: item for name, item in (cls.__dataclass_fields__ | own_fields).items() if _SPEC_KEY in item.metadata
        }
        if declared_fields:
            cls.__doc__ = _insert_parameters_section(cleandoc(cls.__doc__ or f"{cls.__name__}."), declared_fields)

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if _SPEC_KEY in item.metadata and not (value is None and item.default is None):
                validated_value = item.metadata[_SPEC_KEY].validate(f"{type(self).__name__}'s {item.name}", value)
                object.__setattr__(self, item.name, validated_value)

    @classmethod
    def get_parameter_specs(cls) -> dict[str, ParameterSpec]:
        """Return the specification of each declared parameter, by name."""
        return {item.name: item.metadata[_SPEC_KEY] for item in fields(cls) if _SPEC_KEY in item.metadata}

    def get_parameters(self) -> dict[str, Any]:
        """Return the value of each declared parameter, by name."""
        return {name: getattr(self, name) for name in self.get_parameter_specs()}

    def format_arguments(self) -> str:
        """Format the parameters that differ from their defaults, as the arguments of a call."""
        defaults = {item.name: item.default for item in fields(self)}
        return ", ".join(
            f"{name}={value!r}" for name, value in self.get_parameters().items() if value != defaults[name]
        )


def _insert_parameters_section(docstring: str, declared_fields: dict[str, Field]) -> str:
    headings = list(_NUMPYDOC_HEADING.finditer(docstring))
    if any(heading[1] == "Parameters" for heading in headings):
        return docstring
    lines = ["Parameters", "----------"]
    for name, item in declared_fields.items():
        spec = item.metadata[_SPEC_KEY]
        type_name = "{" + ", ".join(map(repr, spec.choices)) + "}" if spec.choices else spec.kind.__name__
        has_bounds = spec.low is not None or spec.high is not None
        bounds = f" Must be {spec.describe_values()}." if has_bounds else ""
        lines += [f"{name} : {type_name}, default {item.default!r}", f"    {spec.help}{bounds}"]
    offset = headings[0].start() if headings else len(docstring)
    return "\n\n".join([docstring[:offset].rstrip(), "\n".join(lines), docstring[offset:]]).rstrip()


def validate_scale(scale: Any) -> str | None:
    """Return `scale`, or raise an InputError if it names no scaling."""
    if not isinstance(scale, str | None) or scale not in ("minmax", "robust", None):
        raise InputError(f"scale must be 'minmax', 'robust' or None (without quotes), not {scale!r}.")
    return scale


def validate_column_names(names: Iterable[Hashable], available: Collection[Hashable], keyword: str) -> None:
    """Raise an InputError for `names` that are not among the `available` columns."""
    available_names = set(available)
    if unknown_names := [name for name in names if not isinstance(name, Hashable) or name not in available_names]:
        raise InputError(
            f"{keyword}: the data has no {format_name_list(unknown_names)}. It has {format_name_list(available, 20)}."
        )


def validate_keywords(function: Callable[..., Any], given: Iterable[str], forwarded: Iterable[str] = ()) -> None:
    """Raise an InputError for a keyword that `function` neither declares nor forwards, and suggest the closest."""
    declared = [name for name, item in signature(function).parameters.items() if item.kind is not Parameter.VAR_KEYWORD]
    valid_names = [*declared, *forwarded]
    for name in given:
        if name not in valid_names:
            equivalent_name, value = _FOREIGN_KEYWORDS.get(name, (name, ""))
            matches = get_close_matches(equivalent_name, valid_names, n=1)
            hint = f" Did you mean {matches[0]}={value}?" if matches else ""
            raise InputError(f"{function.__name__} takes no {name}=.{hint} It takes {', '.join(valid_names)}.")
