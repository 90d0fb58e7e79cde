"""Arrays, DataFrames and xarray objects to a table."""
