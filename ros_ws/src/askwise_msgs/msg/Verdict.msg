# A person's word on whether an episode ended at the right place. A later one for the same episode corrects it.

std_msgs/Header header  # stamp: when the navigator took it
string run_id
bool arrived
string responder        # who says so, for the record
bool taken_over         # set by the navigator: the episode was taken over, so the arrival is not the robot's own
