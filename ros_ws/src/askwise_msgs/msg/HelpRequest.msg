# The latest request for help, with all that is needed to answer it. It is latched, and published again when it closes.

uint8 OPEN=0
uint8 ANSWERED=1
uint8 EXPIRED=2
uint8 CANCELLED=3

# The causes
uint8 UNSURE=1                    # the ask rule finds the policy too unsure
uint8 EVERY_STEP=2                # it asks at every step, however sure it is
uint8 PACING=3                    # its last steps have reached no new place
uint8 BLOCKED=4                   # its own choice was blocked, also after it looked again
uint8 HEMMED_IN=5                 # it sees nowhere to go
uint8 WAY_BLOCKED=6               # the way to a place that was pointed at is blocked
uint8 WAY_LEFT=7                  # it was moved while it followed such a way
uint8 UNREACHABLE=8               # it finds no next leg of such a way
uint8 WHICH_PLACE=9               # the instruction may mean one of `places`
uint8 WENT_WRONG=10               # an order like this one has ended at the wrong place
uint8 NO_KNOWN_WAY=11             # it remembers the place, and knows no open way to it
uint8 UNSEEN=12                   # the way leads over `patch`, which its sensors cannot show to be clear
uint8 STEP_LIMIT=13               # it has taken all its steps; any answer but an abort lets it go on
uint8 UNREADABLE=14               # the policy's answer cannot be read as a move

std_msgs/Header header            # stamp: when it opened. frame_id: the odometry frame
string id                         # fresh for each request
uint8 state
string boot_id                    # OPEN counts only while heartbeats carry this id
string run_id
string observation_id
string episode
uint32 step                       # from 0
string instruction
uint8 cause                       # why the robot asks
string reason                     # the same, as a sentence
geometry_msgs/Pose pose           # of the robot's base in header.frame_id; metres
Candidate[] candidates
float64[] probabilities           # one for each candidate, 0 to 1
bool[] valid                      # one for each candidate; any valid one may be chosen
uint32[] actions                  # the prediction set, most likely first
uint32 best                       # the policy's own choice
StepTaken[] steps                 # those executed so far
Surroundings surroundings         # the map to point on
View[] views                      # the observation's, with their captions alone
float64 reach                     # metres of way to a place that is pointed at, at most; 0 if pointing is off
builtin_interfaces/Time deadline  # on the clock of header.stamp; zero when it waits for ever
int32 answer -1                   # the chosen candidate once ANSWERED; -1 before that and for an abort
string responder                  # who answered
KnownPlace[] places               # those that the instruction may mean, likeliest first; see the choose_place service
geometry_msgs/Point[] patch       # with UNSEEN, a polygon in header.frame_id; metres. See the answer_patch service
