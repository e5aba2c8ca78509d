"""The one map of what the robot has seen, ways over it, and the zones that people draw on it."""
