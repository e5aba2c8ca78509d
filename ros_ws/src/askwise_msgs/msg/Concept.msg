# One named concept of an Explanation.

string name
bool binary        # its values are then the probability that it holds, 0 to 1
float64 predicted  # by the model
float64 value      # what the formula was given: `predicted`, or an operator's correction
bool corrected     # by an operator
bool used          # the chosen expert reads it
