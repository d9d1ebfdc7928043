"""What every kernel shares: activations, losses, weighted data and stopping rules."""
