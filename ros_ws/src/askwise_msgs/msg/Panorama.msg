# What the cameras saw at one observation, at their own resolution, for a person. Latched.

std_msgs/Header header                  # the observation's. frame_id: the odometry frame
string observation_id
# A JPEG of a cylinder with square pixels, whose columns run clockwise from straight behind.
sensor_msgs/CompressedImage[<=1] image
float64 horizon                         # the share of the image's height that is above the horizon
float64 eye_height                      # metres above the floor
string[] landmarks                      # the names of things seen so far
geometry_msgs/Point[] positions         # one for each landmark, in header.frame_id; metres
