# How one of the driver's inputs is doing.

uint8 OK=0
uint8 UNUSABLE=1     # nothing has arrived, it cannot be read, or its mount is not known
uint8 STALE=2        # its newest reading is too old
uint8 BLIND=3        # it shows nothing, as when it is covered or very near something
uint8 CONTRADICTS=4  # it shows another movement than odometry does, so its mount is wrong
uint8 TRIGGERED=5    # a bumper is pressed, a cliff sensor sees a drop, or a wheel hangs free

string name          # such as "odometry", "depth camera" or "laser"
uint8 state
string message       # the cause, as a sentence; empty when it is OK
