"""Speed and scale, each beside a peer in the same run."""
