"""The base class of the panels."""

import pytest

import subspace_lab as sl
from subspace_widgets import RunPanel, State
from subspace_widgets.panel import Panel
from tests.workbench.helpers import get_text


class FailingPanel(Panel):
    title = "Failing"
    watches = ("error",)

    def build(self):
        return []

    def draw(self, changed):
        if self.state.error:
            raise self.state.error


@pytest.mark.parametrize("panel_class", [FailingPanel, RunPanel])
@pytest.mark.parametrize(
    "error_class", [sl.InputError, sl.ResourceError, sl.DiskFullError, sl.OutOfMemoryError, sl.ClusterError]
)
def test_panel_shows_an_expected_error_as_its_message_alone(panel_class, error_class):
    panel = panel_class(State())
    panel.state.change(error=error_class("The <cause>; the remedy."))
    assert get_text(panel).strip() == "The <cause>; the remedy."
    panel.close()


def test_panel_shows_the_traceback_of_an_unexpected_error():
    panel = FailingPanel(State())
    panel.state.change(error=KeyError("x0"))
    assert "Unexpected error: 'x0' (KeyError)" in get_text(panel)
    assert "Traceback" in get_text(panel)
    panel.close()
