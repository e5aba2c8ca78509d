"""Logged episodes: their file formats, and their form in memory."""
