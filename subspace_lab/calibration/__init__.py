"""The tuned numbers, and the tail fits that turn values, residuals and distances into surprisals."""
