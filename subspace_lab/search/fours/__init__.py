"""4S: build a graph of dependent column pairs, enumerate its maximal cliques, and merge them into subspaces."""
