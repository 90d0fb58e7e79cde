"""The signatures of `detect` and `submit`, registration, and declared parameters."""

import inspect
from dataclasses import dataclass, fields

import numpy as np
import pytest

import subspace_lab as sl
from subspace_lab import registry
from subspace_lab.pipeline.job import Options


@pytest.mark.parametrize("function", [sl.detect, sl.submit])
def test_signature_shows_every_option_with_its_default(function):
    parameters = inspect.signature(function).parameters
    assert all(parameters[item.name].default == item.default for item in fields(Options))
    with pytest.raises(sl.InputError, match=rf"{function.__name__} takes no contamination=\. Did you mean share="):
        function(np.eye(3), contamination=0.1)


def test_submit_forwards_keywords():
    assert int(sl.submit(sl.planted(100, 3), "fullspace", share=0.1).result().flags.sum()) == 10


def test_register_makes_method_available_by_name(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_registered_classes", {})

    @sl.register
    @dataclass(frozen=True)
    class Leading(sl.Method):
        """Uses the first columns.

        Examples
        --------
        """

        size: int = sl.parameter(2, "How many columns.", low=1)

        def search(self, search):
            return sl.SearchResult([tuple(range(self.size))], np.ones(1))

    sl.detect(sl.planted(100, 3), "leading").save(tmp_path / "run.nc")
    assert sl.load(tmp_path / "run.nc").method == Leading()
    assert sl.methods()["Leading"] is Leading
    assert "Leading" not in sl.outlier_models()
    assert Leading.__doc__ == (
        "Uses the first columns.\n\nParameters\n----------\nsize : int, default 2\n"
        "    How many columns. Must be a whole number of at least 1.\n\nExamples\n--------"
    )


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (int, "subclass"),
        (sl.Model, "implement fit"),
        (sl.LOF, "built-in"),
        (type("Undecorated", (sl.LOF,), {"ridge": sl.parameter(0.1, "Help.")}), "dataclass"),
    ],
)
def test_register_rejects_unusable_class(cls, message):
    with pytest.raises(sl.InputError, match=message):
        sl.register(cls)


def test_registry_lists_every_exported_method_and_model():
    exported_classes = {value for name in sl.__all__ if isinstance(value := getattr(sl, name), type)}
    for base, catalog in ((sl.Method, sl.methods()), (sl.Model, sl.outlier_models())):
        assert set(catalog.values()) == {cls for cls in exported_classes if issubclass(cls, base)} - {base}
