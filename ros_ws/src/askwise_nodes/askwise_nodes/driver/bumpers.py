"""A base's bumpers, cliff sensors and wheel switches, as a TurtleBot 4 (an iRobot Create 3) and a Kobuki publish them.

Each base has its own message package. Whichever is installed is listened to, so nothing needs to be declared.
"""

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from askwise_msgs.msg import SensorHealth
from rclpy.node import Node

from askwise_nodes.plumbing import qos

PACKAGES = {"hazard_detection": "irobot_create_msgs", "events/bumper": "kobuki_ros_interfaces"}  # by a topic of each
# Degrees to the left of ahead, roughly, by the end of a detection's frame.
_CREATE_3 = {"front_center": 0, "front_left": 30, "front_right": -30, "left": 70, "right": -70}
_KOBUKI_SIDE = 55  # degrees
Kind = Literal["bumper", "cliff", "wheel"]


class Contact(NamedTuple):
    kind: Kind
    bearing: float = 0.0  # radians to the left of ahead

    def __str__(self) -> str:
        side = "left" if self.bearing > 0 else "right" if self.bearing < 0 else "front"
        return {
            "bumper": f"the bumper has touched something at the {side}",
            "cliff": f"a cliff sensor shows a drop at the {side}",
            "wheel": "a wheel hangs free, so the robot is lifted or stands at an edge",
        }[self.kind]


class Bumpers:
    """`active` holds the contacts that last, and `on_contact` is called as each begins."""

    def __init__(self, node: Node, on_contact: Callable[[Contact], None]) -> None:
        self._node = node
        self._on_contact = on_contact
        self._missing = {topic: package for topic, package in PACKAGES.items() if not find_spec(package)}
        self.active: set[Contact] = set()
        if "hazard_detection" not in self._missing:
            from irobot_create_msgs.msg import HazardDetectionVector

            node.create_subscription(HazardDetectionVector, "hazard_detection", self._on_hazards, qos.ALARMS)
        if "events/bumper" not in self._missing:
            from kobuki_ros_interfaces.msg import BumperEvent, CliffEvent, WheelDropEvent

            # Each change is sent once, reliably.
            node.create_subscription(BumperEvent, "events/bumper", partial(self._on_event, "bumper"), qos.EXCHANGE)
            node.create_subscription(CliffEvent, "events/cliff", partial(self._on_event, "cliff"), qos.EXCHANGE)
            node.create_subscription(WheelDropEvent, "events/wheel_drop", self._on_wheel, qos.EXCHANGE)

    def forbids(self, forward: bool) -> Contact | None:
        """One that lasts, and so rules out a motion. A robot may still turn or back away from a touch."""
        return next((one for one in sorted(self.active) if forward or one.kind == "wheel"), None)

    def health(self) -> list[SensorHealth]:
        """Empty for a base that has none."""
        published = [topic for topic in PACKAGES if self._node.count_publishers(self._node.resolve_topic_name(topic))]
        if unread := [topic for topic in published if topic in self._missing]:
            state, message = SensorHealth.UNUSABLE, f"reading {unread[0]} needs {self._missing[unread[0]]}. Install it"
        elif self.active:
            state, message = SensorHealth.TRIGGERED, str(min(self.active))
        elif published:
            state, message = SensorHealth.OK, ""
        else:
            return []
        return [SensorHealth(name="bumpers", state=state, message=message)]

    def _on_hazards(self, hazards: Any) -> None:
        """Each message lists all that hold. A backup limit and a nearby object are no contact."""
        found = set()
        for one in hazards.detections:
            kinds: dict[int, Kind] = {
                one.BUMP: "bumper",
                one.STALL: "bumper",
                one.CLIFF: "cliff",
                one.WHEEL_DROP: "wheel",
            }
            degrees = next((degrees for end, degrees in _CREATE_3.items() if one.header.frame_id.endswith(end)), 0)
            if kind := kinds.get(one.type):
                found.add(Contact(kind, math.radians(degrees)))
        self._hold(found)

    def _on_event(self, kind: Literal["bumper", "cliff"], event: Any) -> None:
        sensor, on = (event.bumper, event.PRESSED) if kind == "bumper" else (event.sensor, event.CLIFF)
        degrees = {event.LEFT: _KOBUKI_SIDE, event.RIGHT: -_KOBUKI_SIDE}.get(sensor, 0)
        self._switch(Contact(kind, math.radians(degrees)), event.state == on)

    def _on_wheel(self, event: Any) -> None:
        bearing = math.pi / 2 if event.wheel == event.LEFT else -math.pi / 2
        self._switch(Contact("wheel", bearing), event.state == event.DROPPED)

    def _switch(self, contact: Contact, on: bool) -> None:
        self._hold(self.active | {contact} if on else self.active - {contact})

    def _hold(self, contacts: set[Contact]) -> None:
        new, self.active = contacts - self.active, contacts
        for contact in sorted(new):
            self._on_contact(contact)
