"""RefOut: refine a subspace for each high-scoring row from its scores in a pool of random subspaces."""
