rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 35
  files:
  - duration:
      nanoseconds: 35
    message_count: 36
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 0
  message_count: 36
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 0
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 11
    topic_metadata:
      name: /prediction_set
      offered_qos_profiles: ''
      serialization_format: cdr
      type: askwise_msgs/msg/PredictionSet
      type_description_hash: 
        RIHS01_0000000000000000000000000000000000000000000000000000000000000000
  - message_count: 14
    topic_metadata:
      name: /episode_events
      offered_qos_profiles: ''
      serialization_format: cdr
      type: askwise_msgs/msg/EpisodeEvent
      type_description_hash: 
        RIHS01_0000000000000000000000000000000000000000000000000000000000000000
  - message_count: 3
    topic_metadata:
      name: /run_conditions
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_0000000000000000000000000000000000000000000000000000000000000000
  - message_count: 6
    topic_metadata:
      name: /interventions
      offered_qos_profiles: ''
      serialization_format: cdr
      type: askwise_msgs/msg/Intervention
      type_description_hash: 
        RIHS01_0000000000000000000000000000000000000000000000000000000000000000
  - message_count: 2
    topic_metadata:
      name: /verdicts
      offered_qos_profiles: ''
      serialization_format: cdr
      type: askwise_msgs/msg/Verdict
      type_description_hash: 
        RIHS01_0000000000000000000000000000000000000000000000000000000000000000
  version: 8
