"""The figures of a report, as the JSON that its script draws."""

from collections.abc import Hashable
from typing import Any

from bokeh.models import UIElement
from markupsafe import Markup

from ..plots.embedding import serialise_figure, serialise_properties
from ..plots.scene import Scene


class ReportFigures:
    """Figures that differ only in their data share one Bokeh document, since building each takes a quarter second.

    Attributes
    ----------
    documents : list of dict
        The serialised documents.
    figures : list of dict
        Each figure's index in `documents`, and its property values by model name.
    """

    def __init__(self) -> None:
        self.documents: list[dict[str, Any]] = []
        self.figures: list[dict[str, Any]] = []
        self._document_indices: dict[Hashable, int] = {}

    def embed_figure(self, figure: UIElement) -> Markup:
        """Add a figure, and return the element in which it is drawn."""
        return self._add_figure(self._add_document(figure), {})

    def embed_scene(self, scene: Scene) -> Markup:
        """Add a scene, and return the element in which it is drawn."""
        if scene.template_key not in self._document_indices:
            self._document_indices[scene.template_key] = self._add_document(scene.create_template())
        return self._add_figure(self._document_indices[scene.template_key], serialise_properties(scene.properties))

    def _add_document(self, figure: UIElement) -> int:
        self.documents.append(serialise_figure(figure)["doc"])
        return len(self.documents) - 1

    def _add_figure(self, document_index: int, properties: dict[str, Any]) -> Markup:
        self.figures.append({"documentIndex": document_index, "properties": properties})
        return Markup('<div class="sl-plot"><div id="figure-{}"></div></div>').format(len(self.figures) - 1)
