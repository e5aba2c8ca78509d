"""The navigator's latency, idle load and memory, on real ROS 2 processes."""
