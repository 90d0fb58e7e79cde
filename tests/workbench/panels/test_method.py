"""The Method panel."""

import pytest

import subspace_lab as sl
import subspace_widgets as sw
from tests.workbench.helpers import get_text, open_panel


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("option_name", "invalid_text", "valid_text"),
    [
        ("false_alarm_rate", "0.5", "0.49"),
        ("seed", "-1", "0"),
        ("share", "1", "0.99"),
        ("search_rows", "1", "2"),
        ("reference_rows", "24", "25"),
    ],
)
def test_method_panel_shows_and_clears_the_error_of_an_option(
    create_workbench, player_frame, option_name, invalid_text, valid_text
):
    workbench = create_workbench(player_frame, "fullspace")
    method_panel = open_panel(workbench, sw.MethodPanel)
    method_panel.option_inputs[option_name].value = invalid_text
    assert "must be" in get_text(method_panel)
    with pytest.raises(sl.InputError, match="must be"):  # the library has the same limits
        workbench.run().wait()
    open_panel(workbench, sw.MethodPanel).option_inputs[option_name].value = valid_text
    assert "must be" not in get_text(workbench)
    workbench.run().wait()


def test_method_panel_shows_the_error_of_each_parameter_in_its_field():
    method_form = sw.MethodPanel(sw.State(method="hics")).method_form
    method_form.controls["alpha"].value = method_form.controls["iterations"].value = "many"
    assert get_text(method_form).count("must be") == 2
    method_form.controls["alpha"].value = "0.2"
    assert get_text(method_form).count("must be") == 1
    method_form.class_dropdown.label = "4S"
    assert "must be" not in get_text(method_form)
