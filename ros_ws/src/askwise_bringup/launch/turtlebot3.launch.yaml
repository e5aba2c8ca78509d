# A TurtleBot3 Waffle or Waffle Pi with an RGB-D camera, in Gazebo or real. It starts cold, with no calibration:
#   ros2 launch askwise_bringup turtlebot3.launch.yaml use_sim_time:=true
# Askwise is not safety-certified. In Gazebo the base has no cmd_vel time-out, and drives on if the driver is killed.
launch:
  - arg: {name: target_success, default: "0.9", description: "Steer the asks to this success rate; 0 does not steer"}
  - arg: {name: memory, default: "true", description: "Keep the map, and recall where orders ended; needs target_success"}
  - arg: {name: image, default: camera/image, description: "The colour Image topic"}
  - arg: {name: depth, default: camera/depth_image, description: "The depth Image topic, registered to the colour"}
  - arg: {name: camera_info, default: camera/camera_info, description: "The depth image's CameraInfo topic"}
  - arg: {name: camera_mount, default: "0.069 -0.047 0.117 0 0 0", description: "The Waffle's, from base_footprint"}
  - arg: {name: scan_mount, default: "-0.064 0 0.132 0 0 0", description: "The same for the laser"}
  - arg: {name: obstacle_sensors, default: both, description: "The laser guards the rear corners in a turn"}
  - arg: {name: estop_required, default: "false", description: "A TurtleBot3 has no emergency stop; true if you add one"}
  - arg: {name: action_space, default: waypoints, description: "What the perceiver offers: vln-ce or waypoints"}
  - arg:
      name: params_file
      default: $(find-pkg-share askwise_bringup)/config/turtlebot3.yaml
      description: "The robot's shape and limits"

  - include:
      file: $(find-pkg-share askwise_bringup)/launch/robot.launch.yaml
