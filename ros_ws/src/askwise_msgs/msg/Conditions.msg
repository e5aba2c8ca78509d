# The circumstances of an episode, on which its guarantee depends. An empty string or list means that it is not known.

string world                 # its kind: graph, habitat, gazebo, deployed, or a name of your own
string scenes                # the kind of building, such as "generated homes"
string look                  # how simulated scenes are drawn
string action_space          # graph, waypoints, vln-ce, or a name of your own
float64[<=1] turn_degrees    # of the VLN-CE actions
string motion                # ideal, or robot where the robot's own perception and control drive
string control               # mapped; or unmapped, for earlier releases, which took unseen space for free
string looking               # turning, or stops where the robot stands still for each view of a look round
float64[<=1] clear_start     # metres; this and the next two are the driver's declarations
bool[<=1] no_drops
bool[<=1] laser_is_enough
uint32[<=1] proposals        # how many vote at each step, if the policy gives no logits
string teacher               # shortest, reference or person
string success               # stop_near_goal, near_goal or reported
uint32[<=1] max_steps
string answers               # step or place
float64[<=1] pointing_range  # metres
float64[<=1] operator_error  # the share of a simulated operator's answers that are wrong, 0 to 1
bool[<=1] stuck_asks         # whether a blocked robot asks
uint32[<=1] pacing_asks      # the steps without progress after which it asks; 0 is never
bool[<=1] steered            # whether the outcomes of trips move the ask rule
bool[<=1] memory             # whether the robot recalls what earlier trips taught it
float64[<=1] mask_value      # a finite logit that stands for a masked action
string provider              # what runs the model, such as CPUExecutionProvider
string precision             # of its arithmetic, such as fp32
