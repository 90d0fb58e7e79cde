"""Judging new rows of a time series by control charts, which look only backwards in time."""
