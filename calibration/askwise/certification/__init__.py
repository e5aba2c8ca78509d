"""Certified success (Learn-then-Test): the statistics, which need no world."""
