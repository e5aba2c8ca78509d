"""Publishing the view all round that a person is shown."""

from array import array
from collections.abc import Callable, Sequence

import numpy as np
from askwise_msgs import msg
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage

from askwise.journal.pictures import jpeg
from askwise_nodes.plumbing import qos
from askwise_robot.perception.panorama import stitch_whole
from askwise_robot.perception.sensors import Sight


def panorama_message(pixels: np.ndarray, horizon: float, eye_height: float) -> msg.Panorama:
    image = CompressedImage(format="jpeg", data=array("B", jpeg(pixels, (pixels.shape[1], len(pixels)))))
    return msg.Panorama(image=[image], horizon=float(horizon), eye_height=float(eye_height))


def stitched(sights: Sequence[Sight]) -> msg.Panorama:
    return panorama_message(*stitch_whole(sights), np.mean([sight.camera.mount[2, 3] for sight in sights]).item())


class PanoramaOutlet:
    """A panorama costs more than the observation, so it is made only once somebody subscribes."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(msg.Panorama, "panorama", qos.STATE)
        self._pending: tuple[msg.Observation, Callable[[], msg.Panorama]] | None = None
        node.create_timer(0.5, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def offer(self, seen: msg.Observation, make: Callable[[], msg.Panorama]) -> None:
        """Call it before the observation is published, so that the picture is there when a request is."""
        self._pending = (seen, make)
        self._publish()

    def _publish(self) -> None:
        if self._pending and self._publisher.get_subscription_count():
            (seen, make), self._pending = self._pending, None
            message = make()
            message.header, message.observation_id = seen.header, seen.request.id
            self._publisher.publish(message)
