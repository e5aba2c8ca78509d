# News of an observation, from whoever makes it.

uint8 TURNED=0         # the look round has made another turn, which renews the navigator's time-out
uint8 OUTDATED=1       # the robot has left the place from which it was made

std_msgs/Header header
string observation_id  # ObservationRequest.id
uint8 kind
