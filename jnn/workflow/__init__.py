"""The host layer: check and scale once, run kernels in chunks, answer in the user's units."""
