"""Each patch of, or private call into, another library, with its upstream issue."""
