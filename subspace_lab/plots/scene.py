"""A figure's structure separated from its data, so that the browser can keep the figure and replace only the data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from bokeh.models import UIElement

type ModelProperties = dict[str, dict[str, Any]]  # {name of a Bokeh model: {property: value}}


@dataclass(frozen=True)
class Scene:
    """An empty figure, and the properties to set on its named models.

    Scenes with an equal `template_key` must return the same figure from `create_template`.
    """

    template_key: Hashable
    create_template: Callable[[], UIElement]
    properties: ModelProperties

    def create_figure(self) -> UIElement:
        """Return the template with the properties applied, as a plain Bokeh figure."""
        figure = self.create_template()
        for model in figure.references():
            model.update(**self.properties.get(model.name or "", {}))
        return figure
