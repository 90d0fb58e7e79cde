"""Evidence from the order of rows in time: sensor faults, and windows that occur nowhere else."""
