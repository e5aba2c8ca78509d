# One executed step of the episode under way.

uint8 POLICY=0
uint8 OPERATOR=1             # an answer chose it
uint8 GUIDANCE=2             # a later leg of the way to a place that was pointed at
uint8 MEMORY=3               # a leg of the way to a place that the robot recalled by itself

uint8 source
string responder             # who answered, if an operator chose it
string label                 # of the candidate or the leg
string caption               # may be empty
geometry_msgs/Point[] path   # where it began and what it passed, in the odometry frame; metres
