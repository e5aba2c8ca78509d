# One action that the robot could take.

string id                       # unique within its step; in a graph world, the viewpoint
string label                    # for a person, such as "2.1 m ahead left"
# Poses to pass in order, in the robot's base frame at the moment of the observation
# (x forward, y left, z up; metres). Empty means STOP.
geometry_msgs/Pose[] path
string caption                  # what is seen that way; may be empty
float32[] features              # a feature vector of that view; may be empty
sensor_msgs/Image[<=1] picture  # that view, rgb8
