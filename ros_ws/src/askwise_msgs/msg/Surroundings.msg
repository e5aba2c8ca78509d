# What the robot has sensed so far in this episode, for a person to see and point at. Latched, and published with each
# observation by whoever observes. It holds nothing about the goal.

std_msgs/Header header             # the observation's. frame_id: the odometry frame
string run_id
string observation_id
geometry_msgs/Pose pose            # of the robot's base in header.frame_id; metres
nav_msgs/OccupancyGrid[<=1] floor  # in header.frame_id. 0: sensed to be free, 100: an obstacle, -1: not sensed
float64 clearance                  # metres that a way over that floor keeps from obstacles
Place[] places                     # in a graph world, the viewpoints seen so far; otherwise empty
uint32[] edges                     # the ways seen between them, as pairs of indices
View[] views                       # the observation's, with their captions alone
