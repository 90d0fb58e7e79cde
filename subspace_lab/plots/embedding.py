"""The script, stylesheet and JSON that an HTML page needs to draw figures offline."""

from pathlib import Path
from typing import Any

from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.models import UIElement
from bokeh.util.paths import static_path

from .scene import ModelProperties

THEME_CSS = Path(__file__).with_name("theme.css").read_text(encoding="utf-8")


def read_bokeh_script() -> str:
    """Return the BokehJS source of the installed Bokeh, so that the two versions always match."""
    return (static_path() / "js" / "bokeh.min.js").read_text(encoding="utf-8")


def serialise_figure(figure: UIElement) -> dict[str, Any]:
    """Return {"doc": the argument of BokehJS's `Document.from_json`}, with `figure` as the document's root.

    Bokeh's `json_item` gives the same, but first visits every property of every model three times.
    """
    roots = Serializer(deferred=False).encode([figure])
    return {"doc": dict(Document(title="").to_json(deferred=False)) | {"roots": roots}}


def serialise_properties(properties: ModelProperties) -> ModelProperties:
    """Convert each property value to the JSON representation that BokehJS decodes."""
    serializer = Serializer(deferred=False)
    return {
        model_name: {name: serializer.encode(value) for name, value in property_values.items()}
        for model_name, property_values in properties.items()
    }
