# The latest episode, for a person who watches it. Latched, and published whenever it changes.

std_msgs/Header header       # frame_id: the odometry frame
string boot_id               # it counts only while heartbeats carry this id
string run_id
string instruction           # the one in force
StepTaken[] steps
uint32 asks
bool paused                  # nothing moves until the `resume` service is called
string pause_reason
bool taken_over              # it has been paused or given a new instruction, so an arrival is not the robot's own
geometry_msgs/Point[] way    # what is left of the way to the place that was pointed at; empty if there is none
string observation_id        # of the latest observation, which the next three are from; empty before the first
geometry_msgs/Pose pose      # of the robot's base in header.frame_id; metres
Surroundings surroundings
View[] views                 # with their captions alone
string destination           # the label of the remembered place that it is going to; otherwise empty
