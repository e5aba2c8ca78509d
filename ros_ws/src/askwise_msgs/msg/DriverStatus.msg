# The driver's state. Latched, and published whenever it changes.

uint8 ESTOP_UNHEARD=0       # no value has come on `estop` yet, so nothing moves
uint8 ESTOP_RELEASED=1
uint8 ESTOP_PRESSED=2
uint8 ESTOP_LOST=3          # the publisher that said it was released is gone, so nothing moves
uint8 ESTOP_NONE=4          # estop_required is false, and no value has come

std_msgs/Header header
string boot_id              # a fresh UUID for each start of the process
string run_id               # the latest trip that this process has heard of; empty before its first
uint8 estop
string estop_message        # why the stop forbids moving, as a sentence; empty if it does not
string[] halted_runs        # the latest trips that the stop was pressed in; they may never move again
SensorHealth[] sensors      # odometry first, then each input that it uses. Brought up to date once a second
string zones_unconfirmed    # why it drives nowhere until keep-out zones are confirmed, as a sentence; otherwise empty
string zones_unsaved        # why a restart would lose keep-out zones, as a sentence; otherwise empty
uint32 takeovers            # rises each time that it finds someone else driving the robot
string takeover_reason      # of the latest, as a sentence
float64 clearance           # metres that a path must keep from obstacles beside it
float64 standoff            # further metres that it must keep from obstacles beyond its end
