"""Noticing that live episodes are no longer like those of the calibration."""
