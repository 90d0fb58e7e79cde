"""Methods that grow subspaces level by level, from pairs."""
