"""The command `subspace-lab`."""
