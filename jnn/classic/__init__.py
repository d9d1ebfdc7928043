"""The textbook learning rules, one a file."""
