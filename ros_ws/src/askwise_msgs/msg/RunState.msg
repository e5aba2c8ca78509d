# The latest episode, for a person who watches it. Latched, and published whenever it changes.

uint8 NOT_ASKING=0
uint8 UNSURE=1               # the ask rule asks, or every step is asked about
uint8 STUCK=2                # the way is blocked
uint8 UNREACHABLE=3          # the place that was pointed at could not be reached

std_msgs/Header header       # frame_id: the odometry frame
string boot_id               # it counts only while heartbeats carry this id
string run_id
string instruction           # the one in force
StepTaken[] steps
uint32 asks
bool paused                  # nothing moves until the `resume` service is called
string pause_reason
bool taken_over              # it has been paused or given a new instruction, so an arrival is not the robot's own
string request_id            # of the open help request; empty when there is none
uint8 cause                  # of that request
float64 reach                # metres of way to a place that is pointed at, at most; 0 if pointing is off
geometry_msgs/Point[] way    # what is left of the way to the place that was pointed at; empty if there is none
Outcome outcome              # UNKNOWN until it has ended
