"""The verdict buttons above the explanation."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets

from ..components import TextBlock, create_box, create_button, format_count
from ..panel import View


class ReviewPanel(View):
    """Mark the current row as "ok" or "outlier", with a note. The next unreviewed row then becomes the current one.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ReviewPanel
    >>> panel = ReviewPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    >>> panel.outlier_button.click()
    >>> panel.result.reviews["verdict"].tolist()
    ['outlier']
    """

    title = "Review"
    tab_order = None
    watches = ("result", "row")

    def build(self) -> Sequence[widgets.Widget]:
        state = self.state
        self.ok_button, self.outlier_button = (
            create_button(label, self.wrap_handler(partial(state.review_row, verdict)), "sl-small", tooltip=tooltip)
            for label, verdict, tooltip in (
                ("OK", "ok", "This row is fine (key K in the table)"),
                ("Outlier", "outlier", "This row is wrong or special (key O in the table)"),
            )
        )
        self.undo_button = create_button(
            "Undo",
            self.wrap_handler(state.undo_review),
            "sl-small",
            tooltip="Undo the last verdict (key U in the table)",
        )
        self.note_input = widgets.Text(placeholder="Note", tooltip="Note", continuous_update=False)
        self.observe_control(self.note_input, state.set_review_note)
        self.status_text = TextBlock(css_classes="sl-help")
        note_field = create_box("sl-field sl-grow", self.note_input)
        return [
            create_box("sl-line", self.ok_button, self.outlier_button, note_field, self.undo_button),
            self.status_text,
        ]

    def draw(self, changed: set[str]) -> None:
        reviews = self.result.reviews
        verdict, note = self.state.get_review()
        self.note_input.value = note
        for button, button_verdict in ((self.ok_button, "ok"), (self.outlier_button, "outlier")):
            (button.add_class if verdict == button_verdict else button.remove_class)("sl-chosen")
        self.undo_button.disabled = not self.state.review_history
        if reviews.empty:
            self.status_text.set_text("Judge this row. In the table, K is OK, O is outlier and U is undo.")
        else:
            outlier_text = format_count(int((reviews["verdict"] == "outlier").sum()), "outlier")
            self.status_text.set_text(f"{format_count(len(reviews), 'row')} reviewed, with {outlier_text}.")
