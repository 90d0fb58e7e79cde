"""The Compute tab."""

from collections.abc import Sequence

import ipywidgets as widgets
from markupsafe import Markup

from ..cluster_monitor import NOTEBOOK_CLIENT, ClusterStatus
from ..components import TextBlock, create_box, create_button, create_field, format_count, format_error, set_visible
from ..panel import Panel
from ..state import State

# Both are keyed by `Connection.kind`.
_KIND_LABELS = {"embedded": "The embedded cluster", "client": "The notebook's client", "address": "A scheduler"}
_KIND_HELP = {
    "embedded": "It runs inside this kernel, and only you can reach it.",
    "client": "The Dask client that was made last in this notebook.",
    "address": "Its workers need the same version of subspace_lab.",
}


class ComputePanel(Panel):
    """Select the Dask cluster that executes the runs, and show its workers.

    Parameters
    ----------
    state : State
        The state to share with other panels.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ComputePanel, State
    >>> state = State(sl.planted(200, 4), "fullspace")
    >>> panel = ComputePanel(state)
    >>> state.close()
    """

    title = "Compute"
    watches = ("cluster_status", "busy")

    @classmethod
    def get_tab_label(cls, state: State) -> str:
        cluster_status = state.cluster_status
        if not cluster_status.kind:
            return "Compute: not connected" if cluster_status.error else "Compute"
        if cluster_status.worker_count == 0:
            return "Compute: no workers"
        return f"Compute: {format_count(cluster_status.thread_count, 'thread')}"

    def build(self) -> Sequence[widgets.Widget]:
        self.state.ensure_connected()
        self.kind_dropdown = widgets.Dropdown(options=[(label, kind) for kind, label in _KIND_LABELS.items()])
        self.observe_control(self.kind_dropdown, self._on_kind_selected)
        self.address_input = widgets.Text(
            self.state.suggested_address, placeholder="tls://10.0.0.5:8786", continuous_update=False
        )
        self.observe_control(self.address_input, lambda _: self._connect())
        self.connect_button = create_button("Connect", self.wrap_handler(self._connect))
        self.status_text = TextBlock()
        self._help_text = TextBlock(css_classes="sl-help")
        self._address_field = create_field("Address or scheduler file", self.address_input)
        return [
            create_box(
                "sl-line sl-choice",
                create_field("Run on", self.kind_dropdown),
                self._address_field,
                self.connect_button,
            ),
            self._help_text,
            self.status_text,
        ]

    def draw(self, changed: set[str]) -> None:
        cluster_status, target = self.state.cluster_status, self.state.cluster_monitor.target
        if "cluster_status" in changed and cluster_status.kind:
            self.kind_dropdown.value = cluster_status.kind
            if cluster_status.kind == "address" and isinstance(target, str):
                self.address_input.value = target
        elif isinstance(target, str) and target != "embedded":  # not connected yet
            self.kind_dropdown.value = "client" if target is NOTEBOOK_CLIENT else "address"
            if target and target is not NOTEBOOK_CLIENT:
                self.address_input.value = target
        self.kind_dropdown.disabled = self.address_input.disabled = self.connect_button.disabled = self.state.busy
        self.status_text.set_text(
            format_error(cluster_status.error) if cluster_status.error else _format_status(cluster_status)
        )
        self._update_kind_fields()

    def _on_kind_selected(self, kind: str) -> None:
        self._update_kind_fields()
        self._connect()

    def _update_kind_fields(self) -> None:
        self._help_text.set_text(_KIND_HELP[self.kind_dropdown.value])
        set_visible(self._address_field, self.kind_dropdown.value == "address")

    def _connect(self) -> None:
        targets_by_kind = {
            "embedded": "embedded",
            "client": NOTEBOOK_CLIENT,
            "address": self.address_input.value.strip(),
        }
        self.state.connect(targets_by_kind[self.kind_dropdown.value])


def _format_status(cluster_status: ClusterStatus) -> Markup:
    if not cluster_status.kind:
        return Markup("Connecting…")
    status_html = Markup("<b>{}</b> connected, with {}").format(
        format_count(cluster_status.worker_count, "worker"), format_count(cluster_status.thread_count, "thread")
    )
    if cluster_status.dashboard_url:
        status_html += Markup(' · <a href="{}" target="_blank" rel="noopener">Dask dashboard</a>').format(
            cluster_status.dashboard_url
        )
    return status_html
