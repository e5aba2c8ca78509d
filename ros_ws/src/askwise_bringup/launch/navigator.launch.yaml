# The navigator and its siblings. The other launch files include this one, and take all of its arguments.
launch:
  - arg: {name: calibration, default: "", description: "The calibration file; required unless target_success is set"}
  - arg: {name: bundle, default: "", description: "The policy bundle's folder; empty for the demo policy"}
  - arg: {name: external_policy, default: "false", description: "Take scores from action_scores in place of a bundle"}
  - arg: {name: action_space, default: "", description: "What the observations offer; a bundle for another is refused"}
  - arg: {name: tau, default: "-1", description: "Ask when the set is larger; 0 always asks, -1 takes the file's"}
  - arg: {name: target_success, default: "0", description: "Steer the asks to this success rate; 0 does not steer"}
  - arg: {name: device, default: auto, description: "auto, cpu, cuda, tensorrt or webgpu"}
  - arg: {name: memory, default: "false", description: "Keep the map, and recall where orders ended; needs target_success"}
  - arg: {name: sentence_model, default: "", description: "Recall's encoder on Hugging Face, or a folder; empty matches words"}
  - arg: {name: autostart, default: "true", description: "false leaves the navigator to a lifecycle manager"}
  - arg: {name: namespace, default: /, description: "One for each robot on a network"}
  - arg: {name: use_sim_time, default: "false", description: "Take the time from /clock"}
  - arg:
      name: params_file
      default: $(find-pkg-share askwise_bringup)/config/params.yaml
      description: "Every parameter that has no launch argument"
  - arg: {name: console, default: "true", description: "Serve the operator's web console"}
  - arg: {name: console_port, default: "8765", description: "The console's port"}
  - arg: {name: recorder, default: "false", description: "Write every episode to the journal"}
  - arg: {name: journal, default: journal, description: "The folder for trips, steering, memory and zones"}
  - arg: {name: monitor, default: "false", description: "Watch for drift from the calibration"}
  - arg: {name: cost_threshold, default: "false", description: "Decide on scores by their costs"}
  - arg: {name: threshold_file, default: "", description: "For cost_threshold, from askwise threshold"}
  - arg: {name: score, default: score, description: "The Score topic of cost_threshold, such as concept_score"}
  - arg: {name: concept_reasoner, default: "false", description: "Explain each step through named concepts"}
  - arg: {name: concept_model, default: "", description: "From askwise concepts fit; empty for the demo policy's"}
  - arg: {name: rviz, default: "false", description: "Open RViz, which must be installed"}
  - arg: {name: rviz_tf, default: tf, description: "RViz's TF topic; /tf if the robot's is outside its namespace"}

  - node:
      pkg: askwise_nodes
      exec: navigator
      on_exit: shutdown
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: calibration, value: $(var calibration)}
        - {name: bundle, value: $(var bundle)}
        - {name: external_policy, value: $(var external_policy)}
        - {name: action_space, value: $(var action_space)}
        - {name: tau, value: $(var tau)}
        - {name: target_success, value: $(var target_success)}
        - {name: journal, value: $(var journal)}
        - {name: device, value: $(var device)}
        - {name: memory, value: $(var memory)}
        - {name: sentence_model, value: $(var sentence_model)}
        - {name: autostart, value: $(var autostart)}
  - node:
      if: $(var console)
      pkg: askwise_nodes
      exec: console
      respawn: "true"
      respawn_delay: 5.0
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: port, value: $(var console_port)}
        - {name: journal, value: $(var journal)}
  - node:
      if: $(var recorder)
      pkg: askwise_nodes
      exec: recorder
      respawn: "true"
      respawn_delay: 5.0
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: journal, value: $(var journal)}
  - node:
      if: $(var monitor)
      pkg: askwise_nodes
      exec: monitor
      respawn: "true"
      respawn_delay: 5.0
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: calibration, value: $(var calibration)}
        - {name: journal, value: $(var journal)}
  - node:
      if: $(var cost_threshold)
      pkg: askwise_nodes
      exec: cost_threshold
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: threshold_file, value: $(var threshold_file)}
      remap:
        - {from: score, to: $(var score)}
  - node:
      if: $(var concept_reasoner)
      pkg: askwise_nodes
      exec: concept_reasoner
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var params_file)
        - {name: use_sim_time, value: $(var use_sim_time)}
        - {name: model, value: $(var concept_model)}
  - node:
      if: $(var rviz)
      pkg: rviz2
      exec: rviz2
      namespace: $(var namespace)
      args: -d $(find-pkg-share askwise_bringup)/rviz/askwise.rviz
      param:
        - {name: use_sim_time, value: $(var use_sim_time)}
      remap:
        - {from: /tf, to: $(var rviz_tf)}
        - {from: /tf_static, to: $(var rviz_tf)_static}
