# The decision at one step, whether the robot acts or asks. The arrays up to `probabilities`
# have one entry for each candidate, and indices refer to them.

std_msgs/Header header   # stamp: when it was decided
string run_id
string observation_id
uint32 step              # from 0
string[] candidate_ids
string[] labels
float64[] logits         # -inf where masked
float64[] probabilities  # 0 to 1
uint32[] actions         # the prediction set, most likely first; may be empty
uint32 best              # the policy's own choice
bool ask
string reason            # why it asks; empty when it acts
string request_id        # of the help request; empty when it acts
float64 threshold        # the calibrated score threshold; may be inf
