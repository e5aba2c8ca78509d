"""Turning any score into the decision that costs least."""
