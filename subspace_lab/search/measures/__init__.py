"""Quality measures of subspaces."""
