# A TurtleBot3 Waffle or Waffle Pi. Every other parameter keeps its default, as in params.yaml.

/**/navigator:
  ros__parameters:
    max_steps: 30
    world: turtlebot3           # so that a calibration from another world states what it does not cover

/**/driver:
  ros__parameters:
    # It turns about its axle, near the front, so its rear corners swing 0.25 m out.
    footprint: "[[-0.197, -0.155], [0.069, -0.155], [0.069, 0.155], [-0.197, 0.155]]"
    max_speed: 0.26             # its makers' limit
    max_turn_rate: 1.0          # as in its makers' Nav2 settings; it can do 1.82
    min_obstacle_height: 0.04   # its small wheels climb next to nothing
    max_obstacle_height: 0.3    # it passes under tables
    blind_range: 0.02           # of Gazebo's camera; a real one's is about 0.3
