"""The state that the panels share."""

from subspace_widgets import State


def test_open_data_resets_the_load_options_and_keeps_the_others(player_frame):
    state = State(player_frame, label="name", time=False, seed=3)
    state.open_data(player_frame.head(100))
    state.close()
    assert state.options == {"seed": 3}
    assert state.preview.rows == 100
