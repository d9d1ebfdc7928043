"""The textbook rules against NumPy loops and scikit-learn."""

BENCHMARKS = []
