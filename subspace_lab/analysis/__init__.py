"""Comparing methods, and inspecting data without a run."""
