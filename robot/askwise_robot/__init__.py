"""What a robot does, without ROS: the trip machine, the map, memory, perception, control and action spaces."""
