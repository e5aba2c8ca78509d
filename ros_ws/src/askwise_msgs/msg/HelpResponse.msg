# An answer to a help request. The first valid one wins.

std_msgs/Header header
string request_id  # HelpRequest.id
int32 action -1    # index of a valid candidate, in the set or not; the default is refused
bool abort         # end the episode instead; `action` is then ignored
string responder   # who answers, for the record
