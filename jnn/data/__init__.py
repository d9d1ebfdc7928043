"""The door: input checks, scaling and splits, in NumPy and float64."""
