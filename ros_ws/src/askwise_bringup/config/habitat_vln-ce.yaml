# Habitat's body with the vln-ce camera. A calibration made with --motion robot holds for these values.

/**/driver:
  ros__parameters:
    clear_start: 1.17           # its camera sees no nearer floor
    max_step_down: 0.1
    min_obstacle_height: 0.05
