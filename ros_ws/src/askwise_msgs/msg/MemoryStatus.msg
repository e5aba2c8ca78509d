# What the robot remembers of its building, and whether it can use that. Latched, and published after each change.

uint8 OFF=0
uint8 READY=1
uint8 NOT_LOCALISED=2       # there is no map frame, so what it learns now is not kept past a restart
uint8 MISMATCH=3            # the building no longer matches the memory, which is therefore not used
uint8 UNWRITTEN=4           # the disk refuses what it learns

std_msgs/Header header      # frame_id: the map frame, or the odometry frame while NOT_LOCALISED
uint8 state
string reason               # the same as a sentence, with what to do; empty when OFF or READY
bool localised              # the robot knows its pose in the map frame
string folder               # where the memory is kept
string sentence_model       # the encoder that recall uses; empty if it matches words alone
KnownPlace[] places
Surroundings surroundings   # the lasting map
geometry_msgs/Pose[<=1] pose  # of the robot's base at its latest observation, in header.frame_id; metres
