# What a person did during an episode, beside choosing a candidate. It is part of the episode's record.

uint8 POINTED=0
uint8 PAUSED=1
uint8 RESUMED=2
uint8 INSTRUCTED=3

std_msgs/Header header     # stamp: when it happened. frame_id: the odometry frame
uint8 kind
string run_id
uint32 step                # the number of steps executed before it
string responder           # who did it; may be empty
string text                # PAUSED: why. INSTRUCTED: the new instruction
string observation_id      # POINTED only, as are the next two
geometry_msgs/Point place  # metres
bool stop                  # the robot is to stop there
