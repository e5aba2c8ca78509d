# A base with an RGB-D camera:
#   ros2 launch askwise_bringup robot.launch.yaml action_space:=waypoints calibration:=calibration.json
# Askwise is not safety-certified. The base needs its own cmd_vel time-out and emergency stop.
launch:
  - arg: {name: calibration, default: "", description: "The calibration file; required unless target_success is set"}
  - arg: {name: image, default: image, description: "The colour Image topic"}
  - arg: {name: depth, default: depth, description: "The depth topic, raw or compressedDepth, registered to the colour"}
  - arg: {name: camera_info, default: camera_info, description: "The depth image's CameraInfo topic"}
  - arg: {name: scan, default: scan, description: "The LaserScan topic, if obstacle_sensors names it"}
  - arg: {name: odom, default: odom, description: "The Odometry topic"}
  - arg: {name: estop, default: estop, description: "A Bool topic; it moves only while that is false"}
  - arg: {name: estop_required, default: "true", description: "false declares that the robot has no emergency stop"}
  - arg: {name: keepout_filter_mask, default: keepout_filter_mask, description: "Nav2's keep-out mask, if there is one"}
  - arg: {name: teleop, default: teleop, description: "A teleoperator's commands, which pause the trip"}
  - arg: {name: cmd_vel, default: cmd_vel, description: "The base's topic, or an input of twist_mux"}
  - arg: {name: stamped, default: "true", description: "TwistStamped; false for Twist, as on Humble"}
  - arg: {name: obstacle_sensors, default: depth, description: "depth, scan, both or none"}
  - arg: {name: camera_mount, default: "", description: "x y z roll pitch yaw on the base; empty reads it from TF"}
  - arg: {name: scan_mount, default: "", description: "The same for the laser"}
  - arg: {name: action_space, default: vln-ce, description: "What the perceiver offers: vln-ce or waypoints"}
  - arg: {name: back_end, default: cmd_vel, description: "cmd_vel drives the base itself, and nav2 sends goals to Nav2"}
  - arg: {name: doctor, default: "false", description: "Also listen for a few seconds, and say what is wrong"}

  - include:
      file: $(find-pkg-share askwise_bringup)/launch/navigator.launch.yaml
      arg:
        - {name: calibration, value: $(var calibration)}
  - arg: {name: body_file, default: $(var params_file), description: "Parameters of the driver that overrule params_file"}

  - node:
      pkg: askwise_nodes
      exec: perceiver
      on_exit: shutdown
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: action_space, value: $(var action_space)}
        - {name: camera_mount, value: $(var camera_mount)}
      remap:
        - {from: image, to: $(var image)}
        - {from: depth, to: $(var depth)}
        - {from: camera_info, to: $(var camera_info)}
        - {from: odom, to: $(var odom)}
  - node:
      pkg: askwise_nodes
      exec: driver
      on_exit: shutdown
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - from: $(var body_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: back_end, value: $(var back_end)}
        - {name: stamped, value: $(var stamped)}
        - {name: obstacle_sensors, value: $(var obstacle_sensors)}
        - {name: camera_mount, value: $(var camera_mount)}
        - {name: scan_mount, value: $(var scan_mount)}
        - {name: estop_required, value: $(var estop_required)}
        - {name: journal, value: $(var journal)}
      remap:
        - {from: depth, to: $(var depth)}
        - {from: camera_info, to: $(var camera_info)}
        - {from: scan, to: $(var scan)}
        - {from: odom, to: $(var odom)}
        - {from: estop, to: $(var estop)}
        - {from: keepout_filter_mask, to: $(var keepout_filter_mask)}
        - {from: teleop, to: $(var teleop)}
        - {from: cmd_vel, to: $(var cmd_vel)}
  - node:
      if: $(var doctor)
      pkg: askwise_nodes
      exec: doctor
      namespace: $(var namespace)
      output: screen
      param:  # it reads them as the navigator, the perceiver and the driver do
        - from: $(var params_file)
        - from: $(var body_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: calibration, value: $(var calibration)}
        - {name: bundle, value: $(var bundle)}
        - {name: external_policy, value: $(var external_policy)}
        - {name: tau, value: $(var tau)}
        - {name: target_success, value: $(var target_success)}
        - {name: memory, value: $(var memory)}
        - {name: sentence_model, value: $(var sentence_model)}
        - {name: device, value: $(var device)}
        - {name: action_space, value: $(var action_space)}
        - {name: back_end, value: $(var back_end)}
        - {name: stamped, value: $(var stamped)}
        - {name: obstacle_sensors, value: $(var obstacle_sensors)}
        - {name: camera_mount, value: $(var camera_mount)}
        - {name: scan_mount, value: $(var scan_mount)}
        - {name: estop_required, value: $(var estop_required)}
      remap:
        - {from: image, to: $(var image)}
        - {from: depth, to: $(var depth)}
        - {from: camera_info, to: $(var camera_info)}
        - {from: scan, to: $(var scan)}
        - {from: odom, to: $(var odom)}
        - {from: estop, to: $(var estop)}
        - {from: keepout_filter_mask, to: $(var keepout_filter_mask)}
        - {from: cmd_vel, to: $(var cmd_vel)}
