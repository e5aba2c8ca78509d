# How an episode ended. STOPPED says that STOP was chosen, not that it was the right place.

uint8 UNKNOWN=0             # it has not ended
uint8 STOPPED=1
uint8 STEP_LIMIT=2
uint8 CANCELLED=3
uint8 ABORTED=4             # by the operator
uint8 HELP_TIMEOUT=5
uint8 POLICY_FAILED=6
uint8 OBSERVATION_FAILED=7
uint8 MOTION_FAILED=8
uint8 WORLD_ENDED=9         # by a simulated world's own rules

uint8 code
string message              # the cause, as a sentence
