"""What the web console and the terminal operator are made of. Only `link` imports ROS."""
