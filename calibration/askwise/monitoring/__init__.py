"""Keeping a guarantee true in the field: drift and recalibration."""
