# The output of a policy that runs in a process of its own.

std_msgs/Header header
string observation_id   # Observation.request.id
float64[] logits        # one for each candidate; -inf masks it
Candidate[] candidates  # the policy's own; empty to score the observation's
string policy           # the model's fingerprint, to check against the calibration; may be empty
string error            # if not empty, why there are no scores; the episode then fails
