# The navigator wants an observation taken after header.stamp, when its last motion had ended.
# It repeats the request, with the same id, until one arrives.

std_msgs/Header header
string id                # fresh for each request; other messages call it observation_id
string run_id            # a fresh UUID for each navigate goal
string episode           # the goal's name for the episode; a simulator picks its scene and start by it
string instruction
uint32 step              # from 0; repeated when the robot has to look again
Candidate[<=1] previous  # what was really executed at the step before; none at step 0
int32 previous_index -1  # its index among that step's candidates
bool withdrawn           # it is no longer wanted, as after a pause, so the robot must stop turning to look
bool brief               # an earlier answer settles this step, so the robot need not turn to look
