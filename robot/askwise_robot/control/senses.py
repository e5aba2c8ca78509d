"""All that the driver knows: where the robot is, what its sensors show now, and what they showed before."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from askwise_policies.geometry import Pose, compose, displaced, distance, wrap_angle
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.barriers import Barrier
from askwise_robot.mapping.evidence import LAYERS, PLANE
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.mapping.grid import CELL
from askwise_robot.mapping.seen_map import SeenMap
from askwise_robot.mapping.zones import Zones
from askwise_robot.perception.odometer import Odometer
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.sensors import placed_at
from askwise_robot.perception.thin_things import ThinThings

CAMERA, LASER = "depth camera", "laser"  # a further camera's name is the first of these and its own
_STAMP_ERROR = 0.05  # seconds by which a reading's stamp may be off
_UNDER_WAY = 0.075  # seconds after a command within which the next is due
_TRACK = 80  # poses, one for each cell that it has driven
_TOUCHED = 0.15  # metres to each side of a touch that are also taken, since a pane or a stair goes on
_ELBOW_ROOM = 0.1  # metres round the body that stay free beside a thing that is too near to read
_LISTED = 4.0  # metres within which `obstacles` lie
_COASTING = 1.0  # seconds after a command for which the base may still move
_SAME_POSE = 0.03  # metres and radians
_FROZEN = 0.15  # metres over which a reading cannot stay the same
FROZEN_TURN = 0.5  # radians over which a view of an obstacle cannot


@dataclass
class Ranger:
    """One depth camera or laser."""

    reading: Reading | None = None
    fault: str = "nothing has arrived"
    at: float = -math.inf
    pose: Pose = field(default_factory=Pose)  # from which the reading was taken
    changed_at: Pose = field(default_factory=Pose)  # where it first read what it reads now
    thin: ThinThings = field(default_factory=ThinThings)
    saw_floor: bool = False
    contradiction: str = ""  # of its mount, which stands until it sees the floor where that should be
    frozen: bool = False
    crowded: bool = False  # when it last saw anything, a part of its view was too near to read


class Senses:
    """The driver's knowledge of the robot and its surroundings.

    Give it every reading, between motions too. A reading's time is when it was sensed, on the clock of the motions.
    """

    def __init__(self, settings: DriveSettings, rangers: Sequence[str]) -> None:
        self.settings, self.body = settings, settings.body()
        self.rangers = {name: Ranger() for name in rangers}
        self.odometer: Odometer | None = None
        self.frame, self.odometry_fault = "", "nothing has arrived"
        self.commanded_at = -math.inf
        self.zones = Zones()
        self.map = SeenMap(settings, self.zones, settings.clear_start)
        self.track: deque[Pose] = deque(maxlen=_TRACK)  # where it has lately driven forwards, the newest last
        self.touches: tuple[int, str] = (0, "")  # how often a bumper or a cliff sensor has fired, and which was last
        self.latency = 0.0  # seconds by which the base last followed its commands
        self._stood_before: list[tuple[Pose, Pose]] = []  # `_stood`, while it backs up
        self._stood: list[tuple[Pose, Pose]] = []  # raw and steady poses at this place, between its own turns
        self._left_at = Pose()  # where the last command left it

    def odometry(self, raw: Pose, frame: str, at: float) -> None:
        """Take a pose from odometry, with the name of its frame and its time."""
        if not all(map(math.isfinite, raw)):
            self.odometry_fault = "its pose is not finite"
            return
        odometer, driven = self.odometer, at < self.commanded_at + _COASTING
        if odometer is None or frame != self.frame or odometer.jumps_to(raw, at):
            if odometer is not None:
                self.zones.lose_frame()
            odometer = self.odometer = Odometer(raw, at)
            # A jump under way is a fault of odometry, and no sign that a person has put the robot somewhere clear.
            self._start_afresh(placed=at > self.commanded_at + _UNDER_WAY)
        odometer.add(raw, at, driven)
        self.map.origin = compose(raw, Pose().relative_to(odometer.pose))
        self.map.stand(odometer.pose)
        self._keep_track(odometer.pose)
        self.frame, self.odometry_fault, settings = frame, "", self.settings
        if self._stood and distance(self._stood[0][1], odometer.pose) > settings.origin_distance:
            self._stood = []
        if driven:
            self._left_at = odometer.pose
            return
        if displaced(odometer.pose, self._left_at, settings.origin_distance, settings.origin_angle):
            self._stood, self._left_at = [], odometer.pose  # someone else moved it
        self.stand()

    def _keep_track(self, pose: Pose) -> None:
        while self.track and pose.relative_to(self.track[-1]).x < -CELL / 2:  # it has backed past that pose
            self.track.pop()
        if not self.track or distance(pose, self.track[-1]) > CELL:
            self.track.append(pose)

    def backing_up(self) -> None:
        """Note that the robot begins to back up. Call `backed_up` when it has finished."""
        self._stood_before = self._stood

    def backed_up(self) -> None:
        """A look round goes on from here, and its observation keeps the heading that the look began with."""
        assert self.odometer
        raw, pose = self.odometer.raw, self.odometer.pose
        self._stood = [(raw._replace(yaw=a.yaw), pose._replace(yaw=b.yaw)) for a, b in self._stood_before]

    def stand(self) -> None:
        """Note that the robot rests here, so that an observation may have been made from this pose."""
        now = self.odometer
        if now and (not self._stood or displaced(now.raw, self._stood[-1][0], _SAME_POSE / 3, _SAME_POSE / 3)):
            self._stood = [*self._stood[-999:], (now.raw, now.pose)]

    def locate(self, origin: Pose) -> Pose | None:
        """An observation's pose in the steady frame, if the robot has since only drifted, or turned by itself."""
        assert self.odometer
        for raw, pose in reversed(self._stood):
            if not displaced(origin, raw, self.settings.origin_distance, _SAME_POSE / 2):
                return compose(pose, origin.relative_to(raw))
        near = not displaced(origin, self.odometer.raw, self.settings.origin_distance, self.settings.origin_angle)
        return compose(self.odometer.pose, origin.relative_to(self.odometer.raw)) if near else None

    def sense(self, name: str, reading: Reading | str, at: float) -> None:
        """Take a sensor's reading, or a sentence that says why it has none."""
        ranger, last = self.rangers[name], self.rangers[name].reading
        if isinstance(reading, str) or self.odometer is None:
            ranger.fault = reading if isinstance(reading, str) else "there is no odometry to place it by"
            return
        pose, ranger.fault, ranger.at = self.odometer.pose_at(at), "", at
        if not (last and np.array_equal(last.values, reading.values, equal_nan=True)):
            ranger.changed_at, ranger.frozen = pose, False
        elif not reading.blind and self._outdated(ranger, reading, pose):
            return
        ranger.reading, ranger.pose = reading, pose
        if reading.blind:
            return
        evidence = reading.evidence
        if name == LASER:
            thin = ranger.thin.add(placed_at(pose, reading.lone[:, :2]))
            hits = np.concatenate([evidence.hits, placed_at(Pose().relative_to(pose), thin)])
            evidence = evidence._replace(hits=hits, hit_bits=np.full(len(hits), PLANE, np.uint16))
        blur = abs(wrap_angle(pose.yaw - self.odometer.pose_at(at - _STAMP_ERROR).yaw))
        self.map.add(evidence, pose, blur)
        if name == CAMERA and isinstance(reading, DepthReading):
            self._heed_what_is_too_near(ranger, reading, pose)
            if reading.sees_floor:
                ranger.saw_floor, ranger.contradiction = True, ""
            elif reading.floor_is_lower and not ranger.saw_floor:
                ranger.contradiction = reading.why_lower

    def _heed_what_is_too_near(self, ranger: Ranger, reading: DepthReading, pose: Pose) -> None:
        """Keep clear of it, unless a known obstacle explains it. The body is left room to move away."""
        layers = reading.too_near()
        ranger.crowded = layers is not None
        if layers is None:
            return
        unread = reading.evidence._replace(free=layers, floor=None)
        points = unread.points()
        explained = self.map.taken_at(placed_at(pose, points.reshape(-1, 2))).reshape(layers.shape).any(0)
        layers[:, explained] = 0
        layers[self.body.distances(points[..., 0], points[..., 1]) < _ELBOW_ROOM] = 0
        self.map.take_back(unread, pose)

    def _outdated(self, ranger: Ranger, reading: Reading, pose: Pose) -> bool:
        """Whether moving should have changed a reading that came again. A bare floor or a long wall never changes."""
        moved, turned = distance(pose, ranger.changed_at), abs(wrap_angle(pose.yaw - ranger.changed_at.yaw))
        swung = turned > FROZEN_TURN and len(reading.obstacles) > 0
        near = swung or self.body.room_ahead(reading.obstacles)[0] < 2
        ranger.frozen = swung or moved > (_FROZEN if near else max(_FROZEN, reading.ahead - self.body.radius - 1))
        return ranger.frozen or (near and max(moved, turned) > 0.005) or (turned > 0.005 and moved < _FROZEN)

    def touch(self, kind: str, bearing: float, spread: float = 0.5) -> None:
        """A "bumper" or a "cliff" sensor has fired, within `spread` radians of `bearing` in the base frame."""
        self.touches = (self.touches[0] + 1, kind)
        if self.odometer:
            reach = self.body.reach_towards(bearing) + CELL / 2
            half = reach * math.sin(min(spread, math.pi / 2)) + _TOUCHED
            along = np.arange(-half, half, CELL / 2)
            tangent = placed_at(Pose(yaw=bearing), np.column_stack([np.full(len(along), reach), along]))
            self.map.feel(placed_at(self.odometer.pose, tangent[self.body.gaps(tangent) > 0]))

    @property
    def blind_distance(self) -> float:
        """Metres ahead of the base from which its cameras show all that must be seen. Infinite if they never do."""
        fans = [one.reading.fan for one in self.rangers.values() if isinstance(one.reading, DepthReading)]
        nearest = np.min([np.full(LAYERS + 1, math.inf), *(fan.sees_from for fan in fans)], axis=0)
        scanned = self.settings.laser_is_enough and LASER in self.rangers
        return float(max(0.0 if scanned else nearest[:LAYERS].max(), 0.0 if self.settings.no_drops else nearest[-1]))

    @property
    def watching_distance(self) -> float:
        """Metres ahead of the base from which the forward camera reads the whole width of the way."""
        reading = self.rangers[CAMERA].reading if CAMERA in self.rangers else None
        if not isinstance(reading, DepthReading):
            return 0.0
        half_way = self.body.half_width + self.settings.side_margin + abs(reading.eye[1])
        across = half_way / math.tan(min(reading.fan.half_width, 1.5))
        return float(reading.eye[0] + max(self.settings.blind_range + CELL, across))

    def inputs(self) -> list[tuple[str, str, float, float]]:
        """For each input: its name, why it has no reading, when its newest was sensed, and how old that may be."""
        at, settings = self.odometer.at if self.odometer else -math.inf, self.settings
        rangers = [(name, one.fault, one.at, settings.sensor_timeout) for name, one in self.rangers.items()]
        return [("odometry", self.odometry_fault, at, settings.odom_timeout), *rangers]

    def forget(self) -> None:
        """A person has put the robot here, which odometry may not show. Unseen space close to it is clear."""
        self.zones.lose_frame()
        self._start_afresh(placed=True)

    def _start_afresh(self, placed: bool) -> None:
        """Drop all that was sensed before. If a person has `placed` the robot, unseen space close to it is clear."""
        self.rangers, self._stood = {name: Ranger() for name in self.rangers}, []
        self.track.clear()
        self.map = SeenMap(self.settings, self.zones, self.settings.clear_start if placed else 0.0)
        if self.odometer:
            self.map.origin = compose(self.odometer.raw, Pose().relative_to(self.odometer.pose))
            self.map.stand(self.odometer.pose)

    def floor_map(self) -> FloorMap | None:
        """The map in the odometry frame, as planners and people read it. None without odometry or a sensor."""
        if self.odometer is None or not self.rangers:
            return None
        return self.map.floor_map(self.odometer.pose, self.blind_distance)

    def obstacles(self) -> np.ndarray:
        """The x and y of every obstacle near the robot, in the odometry frame."""
        if self.odometer is None:
            return np.zeros((0, 2))
        here = np.array(self.odometer.pose[:2])
        points, kinds = self.map.barriers(here - _LISTED, here + _LISTED, doubts=False)
        return placed_at(self.map.origin, points[np.isin(kinds, (Barrier.STRUCK, Barrier.SCANNED, Barrier.FELT))])
