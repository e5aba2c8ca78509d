"""ROS 2 nodes. Each converts messages and calls plain Python that lives in the other packages."""
