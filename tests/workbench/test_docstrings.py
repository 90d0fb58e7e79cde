"""The examples in the docstrings of the widgets and the plots."""

import doctest
import importlib
import pkgutil

import pytest

import subspace_widgets

MODULE_NAMES = [module.name for module in pkgutil.walk_packages(subspace_widgets.__path__, "subspace_widgets.")]


@pytest.mark.slow
@pytest.mark.cluster
def test_docstring_examples_give_their_documented_output():
    module_names = [*MODULE_NAMES, "subspace_lab.plots.graph"]
    outcomes = {name: doctest.testmod(importlib.import_module(name)) for name in module_names}
    assert [name for name, outcome in outcomes.items() if outcome.failed] == []
    assert [name for name, outcome in outcomes.items() if ".panels." in name and not outcome.attempted] == []
