"""Conformal Elo: speed, accuracy on judges' data and on generated arenas, and the follower's checkpoints."""
