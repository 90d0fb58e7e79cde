"""The package version. The build backend reads it from here."""

__version__ = "0.2.0"
