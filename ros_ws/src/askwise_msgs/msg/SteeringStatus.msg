# The state of steering from verdicts. Latched, and published after each change. Rates are from 0 to 1.

std_msgs/Header header
float64 target_success
float64 verdict_share    # of the trips, those drawn for a verdict
uint32 trips
uint32 missing           # verdicts that were asked for and have not come; they count as failures
float64 success          # the estimated share of the trips so far that arrived
float64 success_bound    # a lower bound on that share
float64 level            # the failure rate that the rule in force is allowed
string rule              # that rule, in words
bool ask_always
bool unreachable         # help alone cannot reach the target
string statement         # what is promised
string[] wanted          # the trips whose verdict is wanted, oldest first; the last 100 at most
uint32[] curve_trips     # at most 200 trip numbers
float64[] curve_success  # the mean success up to each of them
float64[] curve_asks     # the mean asks a trip up to each of them
