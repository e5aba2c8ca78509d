# What is fixed for the length of one episode.

string run_id        # a fresh UUID
string episode       # these four are the navigate goal's
string scene
string route
string instruction
string policy        # the model's fingerprint; empty if unknown
string action_space
uint32 max_steps
string calibration   # the absolute path of the calibration file in force, on the navigator's machine
string ask_rule      # as JSON, complete enough to repeat its asks without the calibration
bool ask_always      # it asks at every step, whatever the rule says
float64 alpha
float64 threshold    # may be inf
string guarantee     # what is guaranteed under these conditions, or why nothing is
bool audit           # picked at random, before it began, to be labelled at every step
