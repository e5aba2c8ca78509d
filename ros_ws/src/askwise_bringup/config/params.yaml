# The parameters that have no launch argument, at their defaults. Copy this file and pass it as params_file.
# Units are metres, radians and seconds.

/**/navigator:
  ros__parameters:
    threads: 1                  # CPU threads for inference
    policy_fingerprint: ""      # names an external policy's model
    allow_other_policy: false   # true runs with another model's calibration, and no guarantee
    max_steps: 0                # 0 takes the calibration's, or else 15, or 500 for vln-ce
    verdict_share: 1.0          # of steered trips, drawn at random to need a verdict
    memory_folder: ""           # empty keeps the memory in the journal's folder
    map_frame: map              # of the robot's SLAM or AMCL, in which the memory is kept
    world: ""                   # the kind of world, such as gazebo, for the guarantee; empty asks the simulator
    scenes: ""                  # the kind of building, for the guarantee; empty asks the simulator
    mask_value: 1.0             # a logit of 0 or less that means masked; a positive one takes the calibration's
    audit_share: 0.0            # of episodes, picked at random to be labelled
    audit_seed: -1              # -1 seeds that pick afresh
    help_timeout: 120.0         # 0 waits for ever
    pointing_range: 10.0        # of the way to a place that is pointed at; 0 turns pointing off
    retries: 1                  # times that a blocked step is decided afresh
    stuck_asks: 3               # times that it then asks
    pacing: -1                  # steps without a new place before it asks; 0 never, -1 as calibrated
    observation_timeout: 30.0   # for each turn of a look round
    inference_timeout: 30.0
    motion_timeout: 120.0
    driver_timeout: 60.0        # a driver that is started again within it pauses the trip, and does not end it

/**/perceiver:
  ros__parameters:
    compressed: false           # true reads CompressedImage from <image>/compressed
    use_depth: true             # false for a plain camera; the driver then needs a laser
    forward_step: 0.25          # as the policy was trained and calibrated
    turn_degrees: 15.0          # 30 for RxR
    clearance: 0.28             # of a waypoint's path; raised to what the driver needs
    reach: 2.5                  # to a waypoint across open floor
    other_cameras: ""           # namespaces, such as "left, back, right", each with image, depth and camera_info
    other_mounts: ""            # with semicolons between them; empty reads them from TF
    base_height: 0.0            # from the floor up to odometry's child frame; as for the driver
    looking: turning            # stops, for a camera that blurs or whose stamps cannot be trusted
    settle_time: 0.2            # standing still before an image counts
    still_distance: 0.01        # odometry noise that still counts as standing
    still_angle: 0.01
    moved_distance: 0.05        # further from an observation, and the robot observes again;
    moved_angle: 0.1            # keep both below the driver's origin tolerances
    sensor_timeout: 5.0
    driver_timeout: 25.0        # the same in a look round; less than the navigator's observation_timeout

/**/driver:
  ros__parameters:
    rate: 20.0                  # commands a second
    max_speed: 0.3
    max_turn_rate: 0.8
    min_speed: 0.11             # above the base's dead band
    min_turn_rate: 0.17
    max_acceleration: 0.5       # at most what the base can brake with
    max_turn_acceleration: 1.5
    position_tolerance: 0.02
    angle_tolerance: 0.02
    origin_distance: 0.1        # a motion is refused this far from where it was observed
    origin_angle: 0.2
    max_path_length: 10.0
    robot_radius: 0.2           # of a circle about the base frame that holds the whole robot
    footprint: ""               # its corners instead, as "[[x, y], ...]"
    stop_margin: 0.15           # kept free ahead
    side_margin: 0.03           # kept free at the sides, and in a turn
    base_height: 0.0            # from the floor up to odometry's child frame
    min_obstacle_height: 0.03   # what the base can climb; lower depth points are floor
    max_obstacle_height: 1.5    # the robot's height, all of which must be seen to be free
    max_step_down: 0.03         # what the base can step down; a lower floor is a drop
    clear_start: 0.5            # from the body; unseen space within it is clear where the robot starts
    no_drops: false             # true declares that the floor has no stairs or steps down
    laser_is_enough: false      # true declares that all that the body could hit crosses the laser's plane
    max_reverse: 1.5            # back over known floor, to turn or to see; 0 never reverses
    other_cameras: ""           # namespaces of further depth cameras, each with depth and camera_info
    other_mounts: ""            # with semicolons between them; empty reads them from TF
    min_obstacle_points: 2      # fewer are noise
    min_valid_share: 0.1        # a sensor with fewer usable readings is blind
    blind_range: 0.3            # within which the depth camera reads nothing
    open_space: false           # true takes a laser ray with no return for free space
    odom_timeout: 0.5
    sensor_timeout: 0.5
    heartbeat_timeout: 0.35     # with one command period, this is the watchdog
    estop_wait: 20.0            # how long a motion waits to hear estop, or for the keep-out mask
    estop_timeout: 0.0          # for a stop that repeats its value: the silence that means that it is dead
    keepout_required: false     # true stands still until a keep-out mask has arrived
    dropout_timeout: 1.5        # standing still for a sensor to come back
    blocked_timeout: 10.0       # waiting for a blocked way to clear
    progress_timeout: 5.0
    nav2_leg: 1.0               # with back_end nav2: the longest goal, which outlives a crash
    nav2_tolerance: 0.3         # more than Nav2's xy_goal_tolerance
    nav2_detour: 1.0            # further, and the way counts as blocked
    nav2_timeout: 20.0          # for one goal
    nav2_behavior_tree: ""      # empty for Nav2's default

/**/doctor:
  ros__parameters:
    listen_time: 5.0

/**/console:
  ros__parameters:
    host: 127.0.0.1             # any other address needs a token
    token: ""                   # leave it empty and set $ASKWISE_CONSOLE_TOKEN: any node can read a parameter
    allowed_hosts: ""           # further host names, with commas between them
    goals: ""                   # a JSON Lines file of saved instructions
    webhook: ""                 # a URL that is told when a person is needed; empty takes $ASKWISE_WEBHOOK
    webhook_after: 60.0         # seconds that a matter waits before the webhook is told

/**/recorder:
  ros__parameters:
    picture_quota_mb: 500.0     # for the pictures of audits, and the map and view where each trip ended; 0 keeps none
    picture_days: 30.0          # after which they are deleted

/**/monitor:
  ros__parameters:
    false_alarm: 0.01           # the probability of ever raising one
    ask_always_on_alarm: false  # true makes the navigator ask at every step after an alarm
    seed: 0                     # breaks ties

/**/cost_threshold:
  ros__parameters:
    reliable: false             # true has lost scores sent again, and hears no best-effort publisher
    # cost_fp, cost_fn, prevalence and use_prediction_set override the threshold file's

/**/concept_reasoner:
  ros__parameters:
    policy_fingerprint: ""      # explains only this policy's steps
    cases: 100                  # recent ones that can still be corrected
    cues: ""                    # your own cues, as given to `askwise concepts steps --cues`
    reliable: false             # true has lost inputs sent again, and hears no best-effort publisher
    # explain_steps overrides whether the navigator's steps are explained

/**/simulator:
  ros__parameters:
    split: test                 # seeds the generated houses
    routes: 5                   # in each of them
    style: home                 # or office
    episodes: ""                # an R2R, REVERIE or VLN-CE file, with houses:=0
    graphs: ""                  # the folder of connectivity graphs
    captions: ""                # a folder of per-view captions
    features: ""                # a file of per-view feature vectors
    feature_size: 0             # keep only this many of each view's features; 0 keeps all
    scenes: ""                  # Habitat: the folder in which each scene_id is found
    furniture: ""               # Habitat: a folder of glTF models with which to furnish generated houses
    pictures: false             # generated houses without Habitat: draw them for the operator
    dock: ""                    # a graph world's viewpoint from which each instruction of your own starts; empty goes on
    motion_time: 0.0            # seconds that each motion takes, so that one can watch
    turn_degrees: 15.0          # Habitat: the VLN-CE turn, when it is not a robot
    habitat_gpu: -1             # the CUDA device that renders; -1 for none
    motion: ideal               # robot drives a body by the robot's own control, inside the simulator
    teacher: ""                 # shortest or reference; empty lets the episodes decide
    gym: ""                     # a Gymnasium environment, with houses:=0
    seeds: 0                    # its number of episodes
    gym_success: info           # or reward, termination or survival
    world: ""                   # a world that a package registers, with houses:=0
    # world_option: ["key=value"]  # passed to that world

/**/oracle:
  ros__parameters:
    error_rate: 0.0             # share of answers that are wrong on purpose
    answers: step               # place points at a place in sight
    reach: 10.0                 # of the way to that place
    seed: 0
