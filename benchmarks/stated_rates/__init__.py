"""Stated rates on made-up data whose truth is known: intervals and alarms. `benchmarks.guarantees` runs them."""
