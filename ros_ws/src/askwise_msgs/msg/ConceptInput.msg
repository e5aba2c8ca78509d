# One case for a concept model.

std_msgs/Header header
string id         # of the case; echoed in its Explanation
string[] names    # one for each value; if empty, the values are in the model's order
float64[] values  # an image is flattened in the order of the model's input shape
