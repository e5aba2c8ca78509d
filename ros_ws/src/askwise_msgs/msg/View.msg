# One direction of a panorama.

float64 heading                 # radians from the robot's front, anticlockwise seen from above
float64 elevation               # radians above the horizontal
string caption                  # may be empty
float32[] features              # may be empty
sensor_msgs/Image[<=1] picture  # rgb8
