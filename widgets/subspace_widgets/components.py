"""Small widgets and helpers that the panels are built from. The CSS classes are defined in style.css.

User text reaches the page only through `Markup`, which escapes it.
"""

import secrets
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.advice import remove_keyword_advice
from subspace_lab.plots.live import read_widget_script

KERNEL_CLASS = f"sl-kernel-{secrets.token_hex(4)}"  # the CSS class of all panels that this process has created


class _PageSetup(anywidget.AnyWidget):
    """A widget whose CSS and script apply to the page as soon as it is created, without being displayed."""

    _esm = read_widget_script(Path(__file__).with_name("page.js"))
    _css = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    kernel_class = traitlets.Unicode(KERNEL_CLASS).tag(sync=True)


@cache
def _get_page_setup() -> _PageSetup:
    return _PageSetup()


def set_up_page() -> None:
    """Send style.css and page.js to the browser, unless they are already there."""
    if _get_page_setup().comm is None:  # closed by Widget.close_all()
        _get_page_setup.cache_clear()
        _get_page_setup()


class TextBlock(widgets.HTML):
    """Text that takes no space while it is empty. A `str` is escaped; a `Markup` is shown as HTML."""

    def __init__(self, text: str = "", css_classes: str = "") -> None:
        super().__init__(value=str(Markup.escape(text)), _dom_classes=["sl-text", *css_classes.split()])

    def set_text(self, text: str) -> None:
        self.value = str(Markup.escape(text))


def format_error(error: BaseException) -> Markup:
    """Format an expected error as one line. Any other error also gets its traceback, in a collapsed section."""
    if isinstance(error, sl.InputError | sl.ResourceError | OSError):
        return Markup('<div class="sl-error" role="alert">{}</div>').format(remove_keyword_advice(str(error)))
    return Markup(
        '<div class="sl-error" role="alert">Unexpected error: {} ({}).'
        "<details><summary>Details</summary><pre>{}</pre></details></div>"
    ).format(str(error).rstrip("."), type(error).__name__, "".join(traceback.format_exception(error)))


def format_bullet_list(lines: Iterable[str]) -> Markup:
    """Return an HTML list of the library's notes `lines`, or empty markup if there are none."""
    list_items = Markup().join(Markup("<li>{}</li>").format(remove_keyword_advice(line)) for line in lines)
    return Markup('<ul class="sl-notes">{}</ul>').format(list_items) if list_items else Markup()


def format_count(count: int, noun: str) -> str:
    """Return text such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def create_box(css_classes: str, *children: widgets.Widget) -> widgets.Box:
    """Return a container that is laid out by `css_classes`, such as "sl-line", "sl-stack" or "sl-split"."""
    return widgets.Box(children, _dom_classes=css_classes.split())


def create_field(label: str, control: widgets.DOMWidget, help_text: str | TextBlock = "") -> widgets.Box:
    """Return `control` with `label` above it and `help_text` below it."""
    if not isinstance(control, widgets.Box):
        control.tooltip = label
    children = [TextBlock(label, "sl-name"), control]
    if isinstance(help_text, TextBlock):
        children.append(help_text)
    elif help_text:
        children.append(TextBlock(help_text, "sl-help"))
    return create_box("sl-field", *children)


def set_field_error(field: widgets.Box, error: Exception | None) -> None:
    """Show `error` below a field from `create_field`, or remove the previous one."""
    if "sl-field-error" not in field.children[-1]._dom_classes:
        if error is None:
            return
        field.children = [*field.children, TextBlock(css_classes="sl-field-error")]
    field.children[-1].set_text(format_error(error) if error else "")


def create_button(
    label: str, on_click: Callable[[], object], css_classes: str = "", **button_options: Any
) -> widgets.Button:
    """Return a button that calls `on_click` without arguments."""
    button = widgets.Button(description=label, _dom_classes=["sl-button", *css_classes.split()], **button_options)
    button.on_click(lambda _: on_click())
    return button


def create_text_input(value: Any = None) -> widgets.Text:
    """Return an input for an optional value. It reports a change on Enter or when it loses the focus."""
    return widgets.Text("" if value is None else str(value), placeholder="automatic", continuous_update=False)


def set_visible(widget: widgets.DOMWidget, is_visible: bool) -> None:
    widget.layout.display = None if is_visible else "none"


def set_button_busy(button: widgets.Button, is_busy: bool) -> None:
    """Disable `button` and show a spinner on it while `is_busy`."""
    button.disabled = is_busy
    button.icon = "spinner spin" if is_busy else ""


def replace_children(container: widgets.Box, children: Iterable[widgets.Widget]) -> None:
    """Replace the children of `container`, and close the previous ones."""
    previous_children = container.children
    container.children = tuple(children)
    for child in previous_children:
        close_recursively(child)


def close_recursively(widget: widgets.Widget) -> None:
    """Close `widget` with its children, layout and style. ipywidgets never frees a widget that is still open."""
    owned_objects = (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None))
    for owned_object in owned_objects:
        if isinstance(owned_object, widgets.Widget):
            close_recursively(owned_object)
    widget.close()
