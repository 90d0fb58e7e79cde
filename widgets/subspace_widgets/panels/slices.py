"""The Slice tab."""

from collections.abc import Sequence

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.live import LivePlot
from subspace_lab.plots.projection import MAX_ATTRIBUTES
from subspace_lab.plots.slices import get_slice_data, plot_slice
from subspace_lab.plots.style import join_names, truncate_text

from ..components import TextBlock, create_box, create_field, format_count, replace_children
from ..overview import read_values
from ..panel import View


def _list_sliceable_subspaces(result: sl.Result) -> list[tuple]:
    """A slice is a range of values, so categories have none."""
    return [
        subspace
        for subspace in result.subspaces["attributes"]
        if 2 <= len(subspace) <= MAX_ATTRIBUTES and result.categories.keys().isdisjoint(subspace)
    ]


class SlicePanel(View):
    """Show one slice of the `HiCS` contrast test, with sliders that move it.

    It applies to `HiCS` and `Auto` results that have a subspace of 2 to 12 numeric attributes.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import SlicePanel
    >>> panel = SlicePanel(sl.detect(sl.planted(200, 4), "hics", progress=False))
    """

    title = "Slice"
    tab_order = 50
    watches = ("overview", "subspace")

    @classmethod
    def supports_result(cls, result: sl.Result) -> bool:
        return isinstance(result.method, sl.HiCS | sl.Auto) and bool(_list_sliceable_subspaces(result))

    def build(self) -> Sequence[widgets.Widget]:
        self.subspace_dropdown = self.observe_control(
            widgets.Dropdown(), lambda subspace: self.state.change(subspace=subspace)
        )
        self.reference_dropdown = self.observe_control(widgets.Dropdown(), lambda _: self._create_sliders_and_plot())
        self.sliders: list[widgets.FloatSlider] = []
        self.plot = LivePlot()
        self.deviation_text = TextBlock()
        self._sliders_box = create_box("sl-form")
        dropdowns_box = create_box(
            "sl-line sl-choice",
            create_field("Subspace", self.subspace_dropdown),
            create_field("Attribute to compare", self.reference_dropdown),
        )
        return [dropdowns_box, self._sliders_box, self.plot, self.deviation_text]

    def draw(self, changed: set[str]) -> None:
        sliceable_subspaces = _list_sliceable_subspaces(self.result)
        subspace = self.state.subspace if self.state.subspace in sliceable_subspaces else sliceable_subspaces[0]
        self.subspace_dropdown.options = [
            (truncate_text(join_names(attributes), 60), attributes) for attributes in sliceable_subspaces
        ]
        self.subspace_dropdown.value = subspace
        self.reference_dropdown.options = [(str(name), name) for name in subspace]
        self.reference_dropdown.index = 0
        self._values = read_values(self.result, self.overview.sample_positions, subspace)
        self._create_sliders_and_plot()

    def _create_sliders_and_plot(self) -> None:
        reference = self.reference_dropdown.value
        condition_names = [name for name in self._values.columns if name != reference]
        self.sliders = [
            self.observe_control(
                widgets.FloatSlider(0.5, max=1, step=0.01, readout=False), lambda _: self._on_slider_moved()
            )
            for _ in condition_names
        ]
        slider_labels = [f"Move the slice along {name}" for name in condition_names]
        replace_children(self._sliders_box, map(create_field, slider_labels, self.sliders, strict=True))
        self.plot.show_figure(plot_slice(self._values, reference, self._update_slice(), self.result.units))

    def _on_slider_moved(self) -> None:
        self.plot.update_sources(**get_slice_data(self._values, self.reference_dropdown.value, self._update_slice()))

    def _update_slice(self) -> np.ndarray:
        """Compute the slice at the sliders' values, display its deviation, and return the mask of its rows."""
        alpha = getattr(self.result.method, "alpha", sl.HiCS.alpha)
        slice_view = sl.slice_view(
            self._values, self.reference_dropdown.value, [slider.value for slider in self.sliders], alpha
        )
        deviation_html = Markup(
            "<b>Deviation {:.2f}</b> with {} in the slice. Where the attributes are independent, the two distributions "
            "agree and it is near 0. A subspace's contrast is its mean over random slices."
        ).format(slice_view.deviation, format_count(int(slice_view.inside.sum()), "row"))
        self.deviation_text.set_text(
            deviation_html if slice_view.inside.any() else "No row has these values together, so the slice is empty."
        )
        return slice_view.inside
