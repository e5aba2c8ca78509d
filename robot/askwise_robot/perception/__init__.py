"""From sensor readings to what the robot knows of its surroundings."""
