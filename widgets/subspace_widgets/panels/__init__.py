"""One module for each panel. Each `View` that the package exports becomes a tab of the workbench; see panel.py."""
