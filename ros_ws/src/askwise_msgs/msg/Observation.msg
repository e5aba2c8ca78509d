# What the robot senses at one step.

std_msgs/Header header       # stamp: when it was sensed. frame_id: the odometry frame
ObservationRequest request   # the request that this answers, unchanged
geometry_msgs/Pose pose      # of the robot's base in header.frame_id; metres
Candidate[] candidates
View[] views
sensor_msgs/Image[<=1] rgb   # the forward view, rgb8
sensor_msgs/Image[<=1] depth # the forward view, 32FC1, metres along the optical axis; NaN where unknown
Surroundings surroundings    # what has been sensed so far, this observation included; may be empty
string error                 # if not empty, why there is no observation; the episode then fails
geometry_msgs/Pose[<=1] map_pose  # `pose` in the map frame. If it is empty, a navigator with memory reads that from TF
