"""Bokeh figures, shared by the `plot()` methods, the report and the workbench.

Each figure has its own module. `style` holds the shared colours and formatting, `scene` separates a figure's
structure from its data, `live` displays a figure as a notebook widget, and `embedding` embeds it in an HTML page.

This package is imported by the results, so it does not import them: each function takes arrays or a protocol.
A row's *position* is its zero-based index in the flattened scores, as opposed to its label.
"""
