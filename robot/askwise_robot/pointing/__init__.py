"""Answers that are a place: the way to it, and the legs in which the robot goes there."""
