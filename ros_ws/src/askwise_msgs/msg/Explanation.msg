# A concept model's reasoning about one case. It is published again after each correction.

std_msgs/Header header   # the case's
string id                # of the case; for a step, its observation_id
string request_id        # of the step's help request; empty if there is none
uint32 revision          # 0, then one more with each correction
Concept[] concepts       # empty if the case could not be read
int32 expert -1          # the chosen expert, from 0; -1 if the case could not be read
string formula           # that expert's, to four digits; with more than two classes, the one of `label`
string formula_of        # what it computes: the target, or a logit such as "logit(wrong = yes)"
float64 result           # the target; of two classes the second's probability; of more, that of `label`
string result_of         # what that is: the target, or a probability such as "P(wrong = yes)"
float64 uncorrected      # `result` before any correction
string label             # the likeliest class; empty for a regression
bool valid               # false after a division by zero, an overflow or an unusable input; `result` is then NaN
string message           # why it is not valid
