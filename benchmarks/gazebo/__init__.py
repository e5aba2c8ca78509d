"""`make gazebo`: a TurtleBot3 on trips between named places, judged by the simulator's ground truth."""
