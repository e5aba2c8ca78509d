"""False alarms, the delay of true ones, and coverage after recalibration. docs/benchmarks.md has the results."""
