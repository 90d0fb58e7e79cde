"""Decides which variables of a Dataset are measurements, and which dimensions make a row."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import prod

import xarray as xr

from ..column_roles import CATEGORICAL, DATE, IDENTIFIER, QUALITY_FLAG, TEXT
from .labels import is_named_as_identifier

_ATTRIBUTE_DIM = re.compile(r"(variable|var|feature|attribute|column|col|channel|band|parameter)s?", re.I)
_GRID_DIM = re.compile(r"lat(itude)?|lon(gitude)?|x|y", re.I)
_FLAG_ATTRIBUTES = {"flag_values", "flag_masks", "flag_meanings", "flag_method"}
_INDEX_ATTRIBUTES = {"instance_dimension", "sample_dimension", "compress"}
_ANCILLARY_MODIFIERS = (" standard_error", " number_of_observations", " detection_minimum")
_FLAG_WORDS = {"qc", "qa", "qaqc", "qf", "qflag", "qcflag", "qartod", "flag", "flags", "flg"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")


def is_quality_flag_name(name: Hashable, column_names: Iterable[Hashable] | None = None) -> bool:
    """Return whether `name` denotes a quality flag, such as temp_QC, qc_temp, TempFlag or "temp quality".

    The word "quality" also names measurements ("air quality"). Given `column_names`, it marks a flag only if the
    rest of `name` starts the name of another column.
    """
    words = split_words(name)
    if _FLAG_WORDS.intersection(words):
        return True
    subject = [word for word in words if word not in ("quality", "code", "control")]
    if "quality" not in words or len(words) == 1:
        return False
    if not subject:
        return True
    if column_names is None:
        return words[: len(subject)] == subject and words[-1] in ("quality", "code", "control")
    other_words = (split_words(other_name) for other_name in column_names)
    return any(other[: len(subject)] == subject and "quality" not in other for other in other_words)


def split_words(name: Hashable) -> list[str]:
    """Split a name at punctuation, digits and capitals, into lowercase words."""
    return [word.lower() for word in _WORD.findall(str(name))]


def find_excluded_variables(dataset: xr.Dataset) -> dict[Hashable, str]:
    """Map each data variable that is not a measurement to the reason."""
    variables = dict(dataset.variables)
    bounds_names = {
        str(metadata.get(key))
        for variable in variables.values()
        for metadata in (variable.attrs, variable.encoding)
        for key in ("bounds", "climatology")
    }
    ancillary_links = {
        (name, ancillary_name)
        for name, variable in variables.items()
        for ancillary_name in re.findall(r"[^\s,]+", str(variable.attrs.get("ancillary_variables", "")))
    }
    # Variables that name each other are both measurements.
    ancillary_names = {target for source, target in ancillary_links if (target, source) not in ancillary_links}

    reasons: dict[Hashable, str] = {}
    for name in dataset.data_vars:
        variable = variables[name]
        lowercase_name = str(name).lower()
        standard_name = str(variable.attrs.get("standard_name", ""))
        if variable.ndim == 0:
            reasons[name] = "scalar"
        elif name in bounds_names or lowercase_name.endswith(("_bnds", "_bounds")):
            reasons[name] = "cell bounds"
        elif (
            is_quality_flag_name(name, variables)
            or standard_name.endswith(("status_flag", "quality_flag"))
            or _FLAG_ATTRIBUTES.intersection(variable.attrs)
        ):
            reasons[name] = QUALITY_FLAG
        elif holds_times(variable) or lowercase_name == "time_offset":
            reasons[name] = DATE
        elif name in ancillary_names or standard_name.endswith(_ANCILLARY_MODIFIERS):
            reasons[name] = "ancillary variable"
        elif _INDEX_ATTRIBUTES.intersection(variable.attrs):
            reasons[name] = "index variable"
        elif _is_categorical(variable):
            reasons[name] = CATEGORICAL
        elif variable.dtype.kind not in "biuf":
            reasons[name] = "complex numbers" if variable.dtype.kind == "c" else TEXT
        elif is_identifier_variable(name, variable):
            reasons[name] = IDENTIFIER
    return reasons


def is_identifier_variable(name: Hashable, variable: xr.Variable) -> bool:
    lowercase_name = str(name).lower()
    has_id_suffix = lowercase_name.endswith("_id") and is_named_as_identifier(lowercase_name)
    return "cf_role" in variable.attrs or lowercase_name == "id" or has_id_suffix


def select_variables(names: Iterable[Hashable], columns: Sequence[Hashable]) -> list[Hashable]:
    """List the variables that `columns` names, directly or by an attribute such as "wind[height=10]"."""
    column_texts = list(map(str, columns))
    prefixes = {text[: bracket.start()] for text in column_texts for bracket in re.finditer(r"\[", text)}
    column_names = set(columns)
    return [name for name in names if name in column_names or str(name) in prefixes]


def rank_dims(measurements: Iterable[tuple[xr.Dataset, list[Hashable]]]) -> list[Hashable]:
    """Rank the dimensions of the named variables of each Dataset: time first, then by use count, then by size."""
    use_counts: Counter[Hashable] = Counter()
    dim_properties: dict[Hashable, tuple[bool, int]] = {}
    for dataset, measured_names in measurements:
        own_counts = Counter(dim for name in measured_names for dim in dataset.variables[name].dims)
        use_counts.update(own_counts)
        dim_properties |= {dim: (is_time_dim(dataset, dim), dataset.sizes[dim]) for dim in own_counts}
    return sorted(
        use_counts, key=lambda dim: (dim_properties[dim][0], use_counts[dim], dim_properties[dim][1]), reverse=True
    )


def infer_sample_dims(dataset: xr.Dataset, measured_names: list[Hashable]) -> tuple[Hashable, ...]:
    """Find the dimensions that the measurements share. Static fields, such as a station's height, are ignored.

    Dimensions that give a single row, as in a file with one profile, are passed over.
    """
    all_dims = [dataset.variables[name].dims for name in measured_names]
    candidates = []
    for main_dim in rank_dims([(dataset, measured_names)]):
        varying_dims = [dims for dims in all_dims if main_dim in dims]
        shared_dims = tuple(dim for dim in varying_dims[0] if all(dim in dims for dims in varying_dims))
        if prod(dataset.sizes[dim] for dim in shared_dims) != 1:
            return shared_dims
        candidates.append(shared_dims)
    return candidates[0]


def infer_attribute_dim(
    dataset: xr.Dataset, name: Hashable, assume_table: bool, allow_one_row: bool
) -> Hashable | None:
    """Find the dimension along which a Dataset's only measurement holds attributes, or None if it is no table."""
    dims = dataset.variables[name].dims
    if len(dims) < 2:
        return None
    for dim in dims:
        if _ATTRIBUTE_DIM.fullmatch(str(dim)):
            return dim
    last_dim = next((dim for dim in reversed(dims) if not is_time_dim(dataset, dim)), dims[-1])
    if dataset.variables[name].size == dataset.sizes[last_dim] and not (assume_table or allow_one_row):
        return None  # a single profile
    if assume_table or (len(dims) == 2 and not _GRID_DIM.fullmatch(str(last_dim))):
        return last_dim
    return None


def is_time_dim(dataset: xr.Dataset, dim: Hashable) -> bool:
    return str(dim).lower() == "time" or (dim in dataset.coords and holds_times(dataset.variables[dim]))


def holds_times(variable: xr.Variable) -> bool:
    units = variable.attrs.get("units", variable.encoding.get("units", ""))
    return variable.dtype.kind in "mM" or " since " in str(units)


def _is_categorical(variable: xr.Variable) -> bool:
    """Return whether this is a pandas categorical or a NetCDF enumeration."""
    return variable.dtype.name == "category" or bool(get_enumeration(variable))


def get_enumeration(variable: xr.Variable) -> dict[str, int]:
    """Return the code of each label of a NetCDF enumeration, or {} for any other variable."""
    dtype_metadata = getattr(variable.encoding.get("dtype"), "metadata", None) or {}
    return dtype_metadata.get("enum", {})
