"""Input of every kind to one table, and safe output."""
