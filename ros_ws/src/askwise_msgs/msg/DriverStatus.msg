# The driver's state. Latched, and published whenever it changes.

uint8 ESTOP_UNHEARD=0               # nothing has come on `estop` yet
uint8 ESTOP_RELEASED=1
uint8 ESTOP_PRESSED=2

std_msgs/Header header
string boot_id                      # a fresh UUID for each start of the process
builtin_interfaces/Time started_at  # on the system's clock, also under use_sim_time
uint8 estop
string[] halted_runs                # the latest runs that the stop was pressed in; they may never move again
uint32 takeovers                    # rises each time that it finds someone else driving the robot
string takeover_reason              # of the latest, as a sentence
float64 clearance                   # metres that a path must keep from obstacles beside it
float64 standoff                    # further metres that it must keep from obstacles beyond its end
