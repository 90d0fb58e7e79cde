"""Every public name has a numpydoc docstring with the sections that apply, and the examples in it run."""

import ast
import inspect
import subprocess
import sys
import textwrap
from functools import cached_property
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import subspace_lab as sl
import subspace_widgets as sw
from subspace_lab.plots import graph

PUBLISHED_ALGORITHMS = (
    *(sl.HiCS, sl.RefOut, sl.FourS, sl.Enclus, sl.RIS, sl.Outres, sl.RandomSubspaces),
    *(sl.LOF, sl.FastABOD, sl.LOCI, sl.Clique, sl.DBSCAN),
)
# Only the package calls these constructors.
CLASSES_WITH_PRIVATE_CONSTRUCTOR = (sl.Result, sl.Run)


def is_defined_in_project(value):
    return getattr(value, "__module__", "").startswith(("subspace_lab", "subspace_widgets"))


def is_function(value):
    return inspect.isroutine(value) and not isinstance(value, cached_property)


def iterate_public_members(namespace):
    for name, value in vars(namespace).items():
        if not name.startswith("_") and (inspect.isroutine(value) or inspect.isdatadescriptor(value)):
            yield name, getattr(namespace, name)


def collect_exports():
    """Return the exported functions and classes by their qualified names, with those of exported modules."""
    exports = {"subspace_lab.plots.graph.plot": graph.plot}
    for package in (sl, sw):
        for name in package.__all__:
            value = getattr(package, name)
            members = iterate_public_members(value) if inspect.ismodule(value) else ()
            exports[f"{package.__name__}.{name}"] = value
            exports |= {f"{value.__name__}.{member_name}": member for member_name, member in members}
    return {name: value for name, value in exports.items() if callable(value) and is_defined_in_project(value)}


def collect_members(exports):
    """Return the public methods and properties of the exported classes. An override is documented by its base."""
    return {
        f"{class_name}.{member_name}": member
        for class_name, cls in exports.items()
        if inspect.isclass(cls)
        for member_name, member in iterate_public_members(cls)
        if (inspect.isroutine(member) or isinstance(member, property))
        and not any(hasattr(base, member_name) for base in cls.__bases__)
    }


def get_parameter_names(value):
    return [name for name in inspect.signature(value).parameters if name not in ("self", "cls")]


def get_documented_names(docstring, *section_names):
    entries = [entry for section_name in section_names for entry in docstring[section_name]]
    return {name.strip(" *\\") for entry in entries for name in entry.name.split(",")}


def parse_body(function):
    """Return the nodes of the body of `function`, without those of nested functions."""
    pending_nodes = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].body
    body_nodes = []
    while pending_nodes:
        node = pending_nodes.pop()
        if not isinstance(node, ast.FunctionDef):
            body_nodes.append(node)
            pending_nodes.extend(ast.iter_child_nodes(node))
    return body_nodes


def find_function_problems(function, docstring):
    documented_names = get_documented_names(docstring, "Parameters", "Other Parameters")
    if function is sl.submit:  # its docstring refers to detect for the keywords
        documented_names.update(get_parameter_names(sl.detect))
    problems = [f"Parameters lacks {name}" for name in get_parameter_names(function) if name not in documented_names]
    body_nodes = parse_body(function)
    if any(isinstance(node, ast.Return) and node.value for node in body_nodes) and not docstring["Returns"]:
        problems.append("no Returns")
    raised_sources = [ast.unparse(node.exc) for node in body_nodes if isinstance(node, ast.Raise) and node.exc]
    if any(source != "NotImplementedError" for source in raised_sources) and not docstring["Raises"]:
        problems.append("no Raises")
    return problems


def find_class_problems(cls, docstring):
    problems = []
    if cls in PUBLISHED_ALGORITHMS and not docstring["References"]:
        problems.append("no References")
    # A record that the package creates, such as Explanation, documents Attributes instead of Parameters.
    is_record = docstring["Attributes"] and not docstring["Parameters"]
    if not (is_record or cls in CLASSES_WITH_PRIVATE_CONSTRUCTOR or issubclass(cls, BaseException)):
        documented_names = get_documented_names(docstring, "Parameters")
        problems += [f"Parameters lacks {name}" for name in get_parameter_names(cls) if name not in documented_names]
    return problems


def find_docstring_problems(value, requires_examples):
    if not (value.__doc__ or "").strip():
        return ["no docstring"]
    docstring = NumpyDocString(inspect.cleandoc(value.__doc__))
    problems = []
    if inspect.isclass(value):
        problems += find_class_problems(value, docstring)
    elif is_function(value):
        problems += find_function_problems(value, docstring)
    if requires_examples and ">>>" not in "".join(docstring["Examples"]):
        problems.append("no Examples")
    return problems


EXPORTS = collect_exports()
MEMBERS = collect_members(EXPORTS)


@pytest.mark.parametrize("name", EXPORTS)
def test_export_has_complete_docstring(name):
    value = EXPORTS[name]
    is_exception = inspect.isclass(value) and issubclass(value, BaseException)
    assert find_docstring_problems(value, requires_examples=not is_exception) == []


@pytest.mark.parametrize("name", MEMBERS)
def test_public_member_has_complete_docstring(name):
    assert find_docstring_problems(MEMBERS[name], requires_examples=False) == []


def test_find_docstring_problems_reports_each_absent_section():
    def divide(numerator, denominator):
        """Divide two numbers.

        Parameters
        ----------
        numerator : float
        """
        if denominator == 0:
            raise ValueError("denominator must not be 0")
        return numerator / denominator

    expected = ["Parameters lacks denominator", "no Returns", "no Raises", "no Examples"]
    assert find_docstring_problems(divide, requires_examples=True) == expected
    assert find_docstring_problems(lambda: None, requires_examples=False) == ["no docstring"]


def test_annotations_of_public_functions_can_be_evaluated():
    # Notebooks display signatures. An annotation that is imported only for type checkers would raise a NameError.
    signatures = {name: inspect.signature(value) for name, value in (EXPORTS | MEMBERS).items() if is_function(value)}
    assert signatures["subspace_lab.Result.explain"].return_annotation is sl.Explanation


@pytest.mark.slow
@pytest.mark.cluster
def test_library_examples_give_their_documented_output(tmp_path):
    # The examples write files and register classes, so they get their own directory and process.
    # tests/workbench/test_docstrings.py runs those of subspace_widgets.
    package_directory = Path(sl.__file__).parent
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--doctest-modules", package_directory]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
