# A part of the floor about which a person has said something.

uint8 KEEP_OUT=0               # the robot must not enter it, as for glass or stairs
uint8 CLEAR=1                  # it bears the robot and nothing is in the way, although no sensor has shown that
uint8 UNCONFIRMED=2            # only from the driver: a KEEP_OUT that may be in the wrong place. Set it again, or remove it

string id                      # any name; another zone with the same one replaces it
uint8 kind
geometry_msgs/Point[] corners  # of a polygon, 3 to 100, in the odometry frame; metres. z is ignored
