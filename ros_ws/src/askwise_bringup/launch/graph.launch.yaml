# The graph simulator in place of a robot:
#   ros2 launch askwise_bringup graph.launch.yaml calibration:=build/demo/calibration.json
# For R2R, give houses:=0 and the simulator's episodes and graphs in params_file.
launch:
  - arg: {name: calibration, default: "", description: "The calibration file; required unless target_success is set"}
  - arg: {name: houses, default: "5", description: "Number of generated houses; 0 reads episodes instead"}
  - arg: {name: oracle, default: "true", description: "A simulated operator; false leaves the answers to a person"}
  - arg: {name: action_space, default: graph, description: "What the simulator offers"}

  - include:
      file: $(find-pkg-share askwise_bringup)/launch/navigator.launch.yaml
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
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: houses, value: $(var houses)}
  - node:
      if: $(var oracle)
      pkg: askwise_nodes
      exec: oracle
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
