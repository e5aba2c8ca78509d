"""Seeded disturbances against the robot's own perception, control and recovery."""
