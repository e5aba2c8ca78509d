# Askwise's side of a Habitat run: the robot's nodes, on simulated time, with VLN-CE's camera.
# It does not start Habitat. Run a bridge of your own that publishes /clock, image, depth, camera_info and odom,
# and takes cmd_vel.
launch:
  - arg: {name: calibration, description: "The calibration file, from askwise calibrate"}
  - arg: {name: use_sim_time, default: "true", description: "Take the time from /clock"}
  - arg: {name: camera_mount, default: "0 0 1.25 0 0 0", description: "x y z roll pitch yaw on the agent"}
  - arg: {name: obstacle_sensors, default: none, description: "none leaves collisions to the simulator"}

  - include:
      file: $(find-pkg-share askwise_bringup)/launch/robot.launch.yaml
      arg:
        - {name: calibration, value: $(var calibration)}
