# The state of the latest request for help. It is latched, and published again when it closes.

uint8 OPEN=0
uint8 ANSWERED=1
uint8 EXPIRED=2
uint8 CANCELLED=3

std_msgs/Header header            # stamp: when it opened. frame_id: the odometry frame
string id                         # a fresh UUID
uint8 state
string boot_id                    # OPEN counts only while heartbeats carry this id
string run_id
string observation_id
string episode
uint32 step                       # from 0
string instruction
string reason                     # why the robot asks
geometry_msgs/Pose pose           # of the robot's base in header.frame_id; metres
Candidate[] candidates
float64[] probabilities           # one for each candidate, 0 to 1
bool[] valid                      # one for each candidate; any valid one may be chosen
uint32[] actions                  # the prediction set, most likely first
uint32 best                       # the policy's own choice
builtin_interfaces/Time deadline  # on the clock of header.stamp; zero when it waits for ever
int32 answer -1                   # the chosen candidate once ANSWERED; -1 before that and for an abort
string responder                  # who answered
