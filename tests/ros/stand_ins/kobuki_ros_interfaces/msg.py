"""A Kobuki's events with their own names and numbers, carried by other types, since its package cannot be installed."""

from sensor_msgs.msg import JoyFeedback, NavSatStatus, RegionOfInterest


def _carried_by(kind, fields, **constants):
    for name, carrier in fields.items():
        setattr(kind, name, property(lambda message, carrier=carrier: getattr(message, carrier)))
    for name, value in constants.items():
        setattr(kind, name, value)
    return kind


_SIDES = {"LEFT": 0, "CENTER": 1, "RIGHT": 2}
BumperEvent = _carried_by(JoyFeedback, {"bumper": "id", "state": "type"}, RELEASED=0, PRESSED=1, **_SIDES)
CliffEvent = _carried_by(RegionOfInterest, {"sensor": "width", "state": "height"}, FLOOR=0, CLIFF=1, **_SIDES)
WheelDropEvent = _carried_by(
    NavSatStatus, {"wheel": "service", "state": "status"}, LEFT=0, RIGHT=1, RAISED=0, DROPPED=1
)
