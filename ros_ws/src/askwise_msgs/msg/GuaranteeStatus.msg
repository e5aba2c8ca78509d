# What is guaranteed now. Latched, and published whenever it changes.

std_msgs/Header header
string run_id       # the episode that it applies to; empty between episodes
string kind         # as in the calibration file; "none" if nothing is guaranteed
string statement    # the same words as in the navigate result and the journal
bool withdrawn      # the calibration file states more than holds now
string[] codes      # of the reasons for which it is weakened or withdrawn
string[] reasons    # a sentence for each
string[] assumptions  # the codes of what the statement assumes
