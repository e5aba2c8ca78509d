"""The driver's map on the ROS graph, and the zones that people give it."""

import math
from collections.abc import Callable

from askwise_msgs import msg
from askwise_msgs.srv import SetZone
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clouds import cloud_message
from askwise_nodes.plumbing.surroundings import surroundings_message, zone_from_message, zone_message
from askwise_robot.control.senses import Senses

_AT_REST = 0.2  # seconds between two maps, at least
_WHILE_MOVING = 1.0  # the same, when they are only for people to watch


class MapOutlet:
    def __init__(self, node: Node, senses: Senses, clock: Callable[[], float]) -> None:
        self._time = clock
        self._clock, self._senses = node.get_clock(), senses
        self._maps = node.create_publisher(msg.Surroundings, "surroundings", qos.STATE)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", qos.SENSOR)
        self._sent_at = -math.inf
        node.create_service(SetZone, "set_zone", self._on_zone)

    def refresh(self, moving: bool) -> None:
        """Publish, unless that was done a moment ago."""
        if self._time() >= self._sent_at + (_WHILE_MOVING if moving else _AT_REST):
            self.publish()

    def publish(self) -> None:
        self._sent_at = self._time()
        senses = self._senses
        header = Header(stamp=self._clock.now().to_msg(), frame_id=senses.frame)
        if self._obstacles.get_subscription_count():
            self._obstacles.publish(cloud_message(header, senses.obstacles()))
        if self._maps.get_subscription_count():
            message = surroundings_message(header, senses.floor_map(), senses.body.clearance)
            message.zones = [zone_message(name, zone) for name, zone in senses.zones if len(zone.corners)]
            self._maps.publish(message)

    def _on_zone(self, call: SetZone.Request, reply: SetZone.Response) -> SetZone.Response:
        try:
            if not call.zone.id:
                raise InputError("a zone needs an id.")
            if not call.remove:
                self._senses.zones.put(call.zone.id, zone_from_message(call.zone))
            elif not self._senses.zones.remove(call.zone.id):
                raise InputError(f"there is no zone {call.zone.id!r}.")
        except InputError as error:
            reply.reason = str(error)
        reply.accepted = not reply.reason
        self.publish()
        return reply
