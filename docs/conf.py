"""Sphinx configuration. The site builds without a network, and its pages load nothing from one."""

import inspect
from types import ModuleType

import subspace_lab as sl
import subspace_widgets as sw


def group_public_names(package: ModuleType, base_by_heading: dict[str, type]) -> dict[str, list[str]]:
    """Sort the names in `package.__all__` under headings, so that a new export needs no change to the manual."""
    names_by_heading: dict[str, list[str]] = {heading: [] for heading in ("Functions", *base_by_heading)}
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.isclass(value):
            heading = next(heading for heading, base in base_by_heading.items() if issubclass(value, base))
        elif inspect.ismodule(value):
            heading = "Modules"
        elif callable(value):
            heading = "Functions"
        else:
            continue  # a constant has no docstring, so reference.md describes it
        names_by_heading.setdefault(heading, []).append(name)
    return {heading: names for heading, names in names_by_heading.items() if names}


project = "subspace_lab"
release = sl.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "py:obj"
myst_heading_anchors = 4

autodoc_typehints = "none"  # the docstrings give the types in words
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
autosummary_context = {
    "public_names": {
        "subspace_lab": group_public_names(
            sl,
            {"Methods": sl.Method, "Outlier models": sl.Model, "Exceptions": BaseException, "Other classes": object},
        ),
        "subspace_widgets": group_public_names(sw, {"Classes": object}),
    }
}

html_theme = "furo"
html_title = f"subspace_lab {release}"
html_show_copyright = False
html_copy_source = False
