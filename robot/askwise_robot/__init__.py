"""What a robot does, without ROS: the episode core, perception, control and action spaces."""
