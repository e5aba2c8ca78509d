"""Episode-level conformal prediction (ENCP), from scores to the act-or-ask gate."""
