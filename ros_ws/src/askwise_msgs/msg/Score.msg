# A score for one case, such as the policy's doubt at one step.

std_msgs/Header header
string id      # of the case; for a step, its observation_id
float64 value
