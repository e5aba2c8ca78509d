# With prediction_set, the whole record of an episode.

uint8 STARTED=0
uint8 EXECUTED=1
uint8 ENDED=2

std_msgs/Header header               # stamp: when it happened
uint8 kind
RunInfo run
uint32 step                          # EXECUTED: the step, from 0. ENDED: the number of steps executed

# EXECUTED only
string observation_id                # ties it to its PredictionSet
int32 proposed -1                    # the policy's choice
int32 executed -1                    # what the robot carried out
bool helped
string responder                     # who answered, if helped
builtin_interfaces/Time answered_at

Outcome outcome                      # ENDED only
