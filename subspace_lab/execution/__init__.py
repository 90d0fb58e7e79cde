"""The one layer that knows Dask's schedulers: tasks, progress, cancelling and checkpoints."""
