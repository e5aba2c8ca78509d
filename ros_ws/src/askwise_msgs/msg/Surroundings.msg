# What the robot has sensed so far, for a person to see and point at. It holds nothing about the goal.
# Positions are in the frame of the message that holds it.

# 0: free. 100: an obstacle, a drop or a zone to keep out of. -1: not sensed.
# 50: in line of sight, but its floor or some of the body's height has not been seen.
nav_msgs/OccupancyGrid[<=1] floor
float64 clearance                  # metres that a way over that floor keeps from obstacles
Place[] places                     # in a graph world, the viewpoints seen so far; otherwise empty
uint32[] edges                     # the ways seen between them, as pairs of indices
Zone[] zones                       # those that people have given the driver
