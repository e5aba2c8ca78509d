# A viewpoint that the robot has seen, or a place on the floor.

string id                     # in a graph world, the viewpoint; otherwise empty
geometry_msgs/Point position  # in the odometry frame; metres
string caption                # what is seen there; may be empty
bool in_sight                 # from where the robot stands, so that it may be pointed at
bool visited
