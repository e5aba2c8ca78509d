"""Runs nodes as child processes for the demos."""
