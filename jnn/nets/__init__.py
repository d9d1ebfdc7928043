"""Networks as Equinox modules: the forward pass only."""
