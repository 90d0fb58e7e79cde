"""The Export tab."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ipywidgets as widgets
from markupsafe import Markup

import subspace_lab as sl
from subspace_lab.plots.locations import format_location, get_extension, is_url

from ..components import TextBlock, create_box, create_button, create_field
from ..panel import View

_OTHER_TABLE_EXTENSIONS = (".tsv", ".xlsx", ".parquet")
_CLEAN_EXTENSIONS = (*_OTHER_TABLE_EXTENSIONS, ".nc", ".zarr")
_HTML_HINT = " It opens in any browser; inside JupyterLab, press Trust HTML for the plots."


def _export_events(result: sl.Result, output_path: str | Path) -> None:
    sl.export_frame(result.events(), output_path, result.files)


class _ExportFormat(NamedTuple):
    write: Callable[[sl.Result, str | Path], None]
    file_suffix: str
    other_extensions: tuple[str, ...] = ()

    @property
    def extensions(self) -> tuple[str, ...]:
        return Path(self.file_suffix).suffix, *self.other_extensions


_FORMATS = {
    "Report (HTML)": _ExportFormat(sl.Result.report, "report.html", (".htm",)),
    "Scores (CSV)": _ExportFormat(sl.Result.export, "scores.csv", (".tsv",)),
    "Scores (Excel)": _ExportFormat(sl.Result.export, "scores.xlsx"),
    "Scores (Parquet)": _ExportFormat(sl.Result.export, "scores.parquet"),
    "Scores (NetCDF)": _ExportFormat(sl.Result.export, "scores.nc", (".zarr",)),
    "Events (CSV)": _ExportFormat(_export_events, "events.csv", _OTHER_TABLE_EXTENSIONS),
    "Cleaned data, flagged cells empty": _ExportFormat(sl.Result.export_clean_data, "cleaned.csv", _CLEAN_EXTENSIONS),
    "Cleaned data, flagged cells predicted": _ExportFormat(
        partial(sl.Result.export_clean_data, fill="predicted"), "filled.csv", _CLEAN_EXTENSIONS
    ),
    "Whole result, to open again": _ExportFormat(sl.Result.save, "result.nc", (".zarr",)),
}


class ExportPanel(View):
    """Save the result as a report, a table or a loadable file, and show the code that reproduces it.

    Parameters
    ----------
    state : State or subspace_lab.Result
        The state to share with other panels, or a result to display alone.

    Examples
    --------
    >>> import subspace_lab as sl
    >>> from subspace_widgets import ExportPanel
    >>> panel = ExportPanel(sl.detect(sl.planted(200, 4), "fullspace", progress=False))
    """

    title = "Export"
    tab_order = 110
    watches = ("overview", "result")

    def build(self) -> Sequence[widgets.Widget]:
        self.format_dropdown = self.observe_control(
            widgets.Dropdown(options=list(_FORMATS)), lambda _: self._suggest_path()
        )
        self.path_input = self.observe_control(widgets.Text(), lambda _: self._set_overwrite_prompt(False))
        self.save_button = create_button("Save", self.wrap_handler(self._save_file), "sl-primary")
        self.status_text = TextBlock()
        self.code_text = TextBlock()
        controls_box = create_box(
            "sl-line sl-choice",
            create_field("What", self.format_dropdown),
            create_field("File", self.path_input),
            self.save_button,
        )
        return [controls_box, self.status_text, self.code_text]

    def draw(self, changed: set[str]) -> None:
        if "overview" in changed:
            previous_format = self.format_dropdown.value
            format_names = [
                name
                for name, (write, *_) in _FORMATS.items()
                if write is not _export_events or self.overview.has_events
            ]
            self.format_dropdown.options = format_names
            self.format_dropdown.value = previous_format if previous_format in format_names else format_names[0]
            self._suggest_path()
        self._set_overwrite_prompt(False)  # a file that was saved holds the previous result
        if generated_code := self.state.call:
            code_template = Markup(
                '<div class="sl-name">The Python call that repeats this run</div><pre class="sl-code">{}</pre>'
            )
            self.code_text.set_text(code_template.format(generated_code))
        else:
            self.code_text.set_text("")

    def _suggest_path(self) -> None:
        file_stem = re.sub(r"[^\w-]+", "-", self.overview.source_title.split(".")[0]).strip("-") or "outliers"
        self.path_input.value = f"{file_stem}-{_FORMATS[self.format_dropdown.value].file_suffix}"
        self._set_overwrite_prompt(False)

    def _set_overwrite_prompt(self, is_shown: bool) -> None:
        self.save_button.description = "Replace" if is_shown else "Save"
        path_text = self.path_input.value.strip()
        existence_text = "may exist" if is_url(path_text) else "exists"
        self.status_text.set_text(
            f"{format_location(path_text)} {existence_text}. Replace it, or give another name." if is_shown else ""
        )

    def _save_file(self) -> None:
        path_text = self.path_input.value.strip()
        output_path = path_text if is_url(path_text) else Path(path_text).expanduser()
        extension = get_extension(output_path)
        export_format = _FORMATS[self.format_dropdown.value]
        if extension not in export_format.extensions:
            self._set_overwrite_prompt(False)
            raise sl.InputError(f"The file name must end in {' or '.join(export_format.extensions)} for this format.")
        may_exist = not isinstance(output_path, Path) or output_path.exists()  # a URL always needs confirmation
        if may_exist and self.save_button.description != "Replace":
            self._set_overwrite_prompt(True)
            return
        self._set_overwrite_prompt(False)
        self.status_text.set_text("Writing…")
        try:
            export_format.write(self.result, output_path)
        finally:
            self.status_text.set_text("")
        hint = _HTML_HINT if extension == ".html" else ""
        saved_location = output_path.resolve() if isinstance(output_path, Path) else format_location(output_path)
        self.status_text.set_text(Markup("Saved <b>{}</b>.{}").format(saved_location, hint))
