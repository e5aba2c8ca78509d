# The navigator is alive. Sent at 10 Hz on the steady clock; time it by arrival, not by the stamp.

std_msgs/Header header
string boot_id     # a fresh UUID for each start of the process
string run_id      # the episode under way; empty when idle
string request_id  # the open help request; empty when there is none
string refusal     # why no trip could start even if none were under way, as a sentence; empty if one could
bool inactive      # the lifecycle node is not active, which is one such cause
