"""False alarms, the delay of true ones, and coverage after recalibration. docs/recalibration.md has the results."""
