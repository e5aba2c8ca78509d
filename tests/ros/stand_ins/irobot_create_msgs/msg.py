"""A Create 3's hazards with their own names and numbers, carried by markers, since its package cannot be installed."""

from visualization_msgs.msg import Marker, MarkerArray

HazardDetectionVector = MarkerArray
MarkerArray.detections = property(lambda vector: vector.markers)
for number, name in enumerate(["BACKUP_LIMIT", "BUMP", "CLIFF", "STALL", "WHEEL_DROP", "OBJECT_PROXIMITY"]):
    setattr(Marker, name, number)
