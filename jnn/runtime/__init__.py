"""Where and when work runs: devices, threads, chunks and checkpoints. It knows no network."""
