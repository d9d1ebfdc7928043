"""The versioned file that models are saved in."""
