# The decision of least expected cost for one score.

uint8 INVALID=0          # the score was not a number; never to be taken for NEGATIVE
uint8 NEGATIVE=1
uint8 POSITIVE=2

std_msgs/Header header   # the score's, or the time of arrival for a bare number
string id                # the score's; may be empty
uint8 decision
float64 score
float64 threshold        # +/-inf for "always" and "never"
bool higher_is_positive  # positive at score >= threshold; otherwise at score <= threshold
float64 cost_fp          # the costs in force, in the user's own unit
float64 cost_fn
float64 prevalence       # the share of positives assumed, 0 to 1
bool tested              # whether the file's test figures apply to this threshold and these assumptions
string message           # why it is INVALID, or why it is not tested
