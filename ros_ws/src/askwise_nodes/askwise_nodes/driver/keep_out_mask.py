"""The mask of Nav2's keep-out filter, as a zone of the driver's map."""

import math

import numpy as np
from askwise_msgs.msg import SensorHealth
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import ros_seconds
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.transforms import Transforms
from askwise_policies.geometry import Pose, compose, displaced, distance
from askwise_robot.control.senses import Senses
from askwise_robot.mapping.zones import Zone

_NAME = "keep-out mask"
_FORBIDDEN = 100  # to Nav2, a lower value only makes a cell costly
_REACH = 8.0  # metres round the robot within which the mask is put on the map
_SPACING = 0.05  # metres between a zone's points, at most
_LOCALISER_TIMEOUT = 5.0  # seconds


class KeepOutMask:
    """`fault` says why the robot must not move: there is a mask, and it is not known where its zones lie."""

    def __init__(self, node: Node, senses: Senses, required: bool) -> None:
        self._node = node
        self._senses = senses
        self._required = required
        self._topic = node.create_subscription(OccupancyGrid, "keepout_filter_mask", self._keep, qos.STATE).topic_name
        self._mask: OccupancyGrid | None = None
        self._transforms: Transforms | None = None  # made with the first mask, since /tf is costly to read
        self._placed: tuple[Pose, Pose] | None = None  # the mask's corner and the robot, when it was last put
        self.fault = ""
        self.update()

    def update(self) -> None:
        """Call it several times a second."""
        if self._mask is None:
            expected = self._required or self._node.count_publishers(self._topic)
            self.fault = f"the {_NAME} has not arrived on {self._topic}" if expected else ""
            return
        try:
            self._place(self._mask)
            self.fault = ""
        except InputError as error:
            self.fault = f"the {_NAME} cannot be placed: {error}"

    def health(self) -> list[SensorHealth]:
        state = SensorHealth.UNUSABLE if self.fault else SensorHealth.OK
        return [SensorHealth(name=_NAME, state=state, message=self.fault)] if self._mask or self.fault else []

    def _keep(self, mask: OccupancyGrid) -> None:
        self._mask, self._placed = mask, None
        self.update()

    def _place(self, mask: OccupancyGrid) -> None:
        info, odometer = mask.info, self._senses.odometer
        if len(mask.data) != info.width * info.height or not 0.005 <= info.resolution <= 10:
            raise InputError(f"it has {len(mask.data)} cells of {info.resolution:g} m for {info.width}x{info.height}")
        if odometer is None:
            raise InputError("there is no odometry")
        corner = compose(self._frame_pose(mask.header.frame_id), pose_from_message(info.origin))
        if not all(map(math.isfinite, corner)):
            raise InputError("its origin is not finite")
        then = self._placed
        if then and not displaced(corner, then[0], 0.01, 0.001) and distance(odometer.raw, then[1]) < 1:
            return
        self._placed = (corner, odometer.raw)
        points = forbidden_points(mask, corner, odometer.raw)
        if len(points):
            self._senses.zones.put(_NAME, Zone.of_points(points))
        else:
            self._senses.zones.remove(_NAME)

    def _frame_pose(self, frame: str) -> Pose:
        """Of that frame in odometry's."""
        if frame == self._senses.frame:
            return Pose()
        self._transforms = self._transforms or Transforms(self._node)
        matrix = self._transforms.between(self._senses.frame, frame, ros_seconds(self._node), _LOCALISER_TIMEOUT)
        return Pose(matrix[0, 3], matrix[1, 3], 0.0, math.atan2(matrix[1, 0], matrix[0, 0]))


def forbidden_points(mask: OccupancyGrid, corner: Pose, robot: Pose) -> np.ndarray:
    """Points that fill the forbidden cells near the robot, in the frame in which both poses are given."""
    size, at = mask.info.resolution, robot.relative_to(corner)
    left, right, bottom, top = (
        max(0, math.floor((middle + side * _REACH) / size)) for middle in (at.x, at.y) for side in (-1, 1)
    )
    cells = np.asarray(mask.data, np.int8).reshape(mask.info.height, mask.info.width)[bottom:top, left:right]
    split = math.ceil(size / _SPACING - 1e-3)
    rows, columns = np.nonzero((cells >= _FORBIDDEN).repeat(split, 0).repeat(split, 1))
    x, y = (left + (columns + 0.5) / split) * size, (bottom + (rows + 0.5) / split) * size
    cos, sin = math.cos(corner.yaw), math.sin(corner.yaw)
    return np.stack([corner.x + cos * x - sin * y, corner.y + sin * x + cos * y], axis=1)
