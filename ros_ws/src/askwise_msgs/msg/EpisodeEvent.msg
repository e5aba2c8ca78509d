# One thing that has happened in an episode. With prediction_set and verdicts, these are its whole record.

uint8 STARTED=0
uint8 EXECUTED=1                     # a step's motion has arrived. A step that was blocked has no event
uint8 ENDED=2
uint8 ANSWERED=3                     # an operator has chosen a candidate, or aborted
uint8 POINTED=4                      # an operator has answered with a place
uint8 PAUSED=5
uint8 RESUMED=6
uint8 INSTRUCTED=7                   # a person has replaced the instruction

std_msgs/Header header               # stamp: when it happened. frame_id: the odometry frame
uint8 kind
RunInfo run
uint32 step                          # the number of steps executed before it

# EXECUTED, ANSWERED and POINTED
string observation_id                # ties it to its PredictionSet
int32 proposed -1                    # the policy's choice
int32 executed -1                    # what the robot carried out, or was told to; -1 for an abort
bool helped                          # the source is not the policy
string responder                     # who answered, paused, resumed or gave the new instruction
builtin_interfaces/Time answered_at  # zero unless the step was asked about

Outcome outcome                      # ENDED only

Conditions conditions                # those of the trip, as they stand
uint8 source                         # of the step, as one of StepTaken's constants
string text                          # PAUSED: why. INSTRUCTED: the new instruction
geometry_msgs/Point place            # POINTED only, in header.frame_id; metres
bool stop                            # POINTED only: the robot is to stop there
geometry_msgs/Point[] path           # EXECUTED only: where the step began and what it passed, in header.frame_id; metres
