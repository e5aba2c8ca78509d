"""Carrying out a motion, and stopping it."""
