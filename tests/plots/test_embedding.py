"""The JSON of a figure."""

import pytest
from bokeh.embed import json_item

import subspace_lab as sl
from subspace_lab.plots import graph
from subspace_lab.plots.embedding import serialise_figure


@pytest.mark.slow
def test_serialise_figure_gives_the_roots_of_json_item():
    result = sl.detect(sl.planted(200, 4), "fours")
    for figure in (result.explain(0).plot(), graph.plot(result)):
        document = serialise_figure(figure)["doc"]
        expected = json_item(figure)["doc"]
        assert document.keys() == expected.keys()
        assert document["roots"] == expected["roots"]
