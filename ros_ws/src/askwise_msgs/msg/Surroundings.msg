# What the robot has sensed so far in this episode, for a person to see and point at. It holds nothing about the goal.
# Positions are in the frame of the message that holds it.

nav_msgs/OccupancyGrid[<=1] floor  # 0: sensed to be free, 100: an obstacle, -1: not sensed
float64 clearance                  # metres that a way over that floor keeps from obstacles
Place[] places                     # in a graph world, the viewpoints seen so far; otherwise empty
uint32[] edges                     # the ways seen between them, as pairs of indices
