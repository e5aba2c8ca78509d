# A place that the robot remembers.

uint32 id                               # from 1; never used again for another place
string name                             # given by a person; may be empty
string label                            # the name, or else the latest order that ended there
geometry_msgs/Point position            # in the frame of the message that holds it; metres
string viewpoint                        # in a graph world; otherwise empty
string[] orders                         # the latest five different ones that ended there, newest first
uint32 trips                            # that have taught it
sensor_msgs/CompressedImage[<=1] picture
float64 probability                     # in a help request, that the instruction means it, 0 to 1; otherwise 0
