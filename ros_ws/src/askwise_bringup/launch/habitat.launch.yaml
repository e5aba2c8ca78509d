# Habitat in place of the hardware, under the robot's own perceiver, navigator and driver. After `make habitat`:
#   ros2 launch askwise_bringup habitat.launch.yaml habitat_python:=/path/to/python \
#       calibration:=build/habitat/calibration.json
# For the four VLN-CE actions, give action_space:=vln-ce camera_mount:="0 0 1.25 0 0 0" and your bundle.
# For VLN-CE's episodes, give houses:=0 and the simulator's episodes and scenes in params_file.
launch:
  - arg: {name: calibration, default: "", description: "The calibration file; required unless target_success is set"}
  - arg: {name: habitat_python, description: "The Python that has habitat-sim"}
  - arg: {name: houses, default: "5", description: "Number of generated houses; 0 reads episodes instead"}
  - arg: {name: oracle, default: "true", description: "A simulated operator; false leaves the answers to a person"}
  - arg: {name: speed, default: "1.0", description: "Simulated seconds a second, at most"}
  - arg: {name: action_space, default: waypoints, description: "waypoints or vln-ce"}
  - arg: {name: camera_mount, default: "0 0 0.88 0 0 0", description: "Where Habitat's camera is in that action space"}
  - arg:
      name: body_file
      default: $(find-pkg-share askwise_bringup)/config/habitat_$(var action_space).yaml
      description: "The steps that Habitat's body takes, and its clear start"
  - arg: {name: estop_required, default: "false", description: "The simulated robot has no emergency stop"}
  - arg: {name: use_sim_time, default: "true", description: "Take the time from /clock, which the simulator publishes"}

  - include:
      file: $(find-pkg-share askwise_bringup)/launch/robot.launch.yaml
      arg:
        - {name: calibration, value: $(var calibration)}

  - node:
      pkg: askwise_nodes
      exec: simulator
      on_exit: shutdown
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: as_robot, value: "true"}
        - {name: habitat_python, value: $(var habitat_python)}
        - {name: houses, value: $(var houses)}
        - {name: action_space, value: $(var action_space)}
        - {name: stamped, value: $(var stamped)}
        - {name: speed, value: $(var speed)}
      remap:
        - {from: image, to: $(var image)}
        - {from: depth, to: $(var depth)}
        - {from: camera_info, to: $(var camera_info)}
        - {from: odom, to: $(var odom)}
        - {from: cmd_vel, to: $(var cmd_vel)}
  - node:
      if: $(var oracle)
      pkg: askwise_nodes
      exec: oracle
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
