"""Whether the next part of a motion is safe. It needs evidence of free space: seeing no obstacle is not enough."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.control.path_follower import Course, Intent
from askwise_robot.control.senses import CAMERA, FROZEN_TURN, LASER, Ranger, Senses
from askwise_robot.mapping import evidence
from askwise_robot.mapping.barriers import Barrier, Barriers
from askwise_robot.mapping.grid import CELL
from askwise_robot.perception.readings import DepthReading
from askwise_robot.perception.sensors import placed_at
from askwise_robot.trip.codes import MotionEnd


class Halt(Enum):
    """Why a motion has ended. The names are those of askwise_msgs/Motion's result codes."""

    ARRIVED = auto()
    CANCELLED = auto()
    REFUSED = auto()
    OBSTACLE = auto()
    STALE_SENSOR = auto()
    NO_PROGRESS = auto()
    EMERGENCY_STOP = auto()
    NAVIGATOR_LOST = auto()
    SHUTDOWN = auto()
    TAKEN_OVER = auto()
    UNSEEN = auto()
    SENSOR_FAULT = auto()

    @property
    def motion_end(self) -> MotionEnd:
        """What it means to the trip."""
        ends: dict[Halt, MotionEnd] = {
            Halt.ARRIVED: "arrived",
            Halt.REFUSED: "refused",
            Halt.TAKEN_OVER: "taken_over",
            Halt.EMERGENCY_STOP: "emergency_stop",
        }
        return "blocked" if self in BLOCKED else ends.get(self, "failed")


BLOCKED = (Halt.OBSTACLE, Halt.UNSEEN)  # no fault: the way may clear, or there may be another
_FROZEN = "the {} repeats one reading as odometry moves on. It is frozen, or the wheels are spinning"
_IN_THE_WAY = {
    Barrier.STRUCK: f"the {CAMERA} shows an obstacle",
    Barrier.SCANNED: f"the {LASER} shows an obstacle",
    Barrier.FELT: "a bumper or a cliff sensor has found something",
    Barrier.DROP: f"the {CAMERA} shows a drop",
    Barrier.KEPT_OUT: "a zone to keep out of begins",
    Barrier.DARK: "the floor gives no depth",
    Barrier.NO_FLOOR: "no sensor has seen the floor",
    Barrier.NO_HEIGHTS: "no sensor has seen all of the robot's height to be free",
}
_SHADOW = 0.2  # metres by which the unseen space beside an obstacle may come before it
_SIDES = 0.1  # metres further off that the floor comes into view at the sides of the way
_PATCH_MARGIN = 0.12  # metres beside the way that a person is also asked about
_RIM = CELL * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


class Hindrance(NamedTuple):
    """Something that forbids a motion, with the sentence that says so."""

    halt: Halt
    message: str
    room: float = 0.0  # metres that can be driven before it
    place: complex | None = None  # of what is in the way, if the map knows of it
    kind: Barrier | None = None  # and what that is


class Lookout:
    """What the senses say at one moment, about a robot at `pose`."""

    def __init__(self, senses: Senses, pose: Pose) -> None:
        self._senses, self._pose, self._body = senses, pose, senses.body
        self._here = complex(pose.x, pose.y)
        self.gap = math.inf  # metres to the nearest obstacle beside or on the last course that was checked

    def fault(self, intent: Intent, may_turn_blind: bool) -> Hindrance | None:
        """Why the live sensors, or unconfirmed zones, forbid this run or turn, whatever the map says."""
        rangers = self._senses.rangers
        # A further camera that is close to a wall only adds nothing to the map.
        blind = {
            name: reading
            for name, ranger in rangers.items()
            if (reading := ranger.reading) and reading.blind and (name in (CAMERA, LASER) or not reading.covered)
        }
        if blind and (intent.metres or not (may_turn_blind or len(blind) < len(rangers))):
            name, reading = min(blind.items(), key=lambda pair: pair[1].covered)
            if not reading.covered:
                return Hindrance(Halt.STALE_SENSOR, f"the {name} is unusable: {reading.blind}")
            if intent.metres or not self._too_close(rangers[name]):
                return Hindrance(Halt.OBSTACLE, f"the {name} cannot see: {reading.blind}")
        if not intent.metres:
            return None if may_turn_blind else self._frozen_in_turn()
        if doubt := self._senses.zones.doubt:
            return Hindrance(Halt.STALE_SENSOR, doubt)
        for name, ranger in rangers.items():
            if ranger.frozen:
                return Hindrance(Halt.SENSOR_FAULT, _FROZEN.format(name))
            if ranger.contradiction:
                return Hindrance(Halt.SENSOR_FAULT, f"the {name} {ranger.contradiction}")
        return None

    def veil(self) -> Hindrance | None:
        """A hindrance if the sensor that faces the way cannot show it now. The map alone may be out of date."""
        rangers = self._senses.rangers
        name = CAMERA if CAMERA in rangers else LASER
        reading = rangers[name].reading if name in rangers else None
        if reading is None or not len(reading.veiled):
            return None
        if not isinstance(reading, DepthReading):
            return Hindrance(Halt.STALE_SENSOR, f"the {name} {reading.why_veiled}")
        if self._explains(rangers[name], reading):
            return None
        return Hindrance(Halt.OBSTACLE, f"the {name} {reading.why_veiled}")

    def on_course(self, course: Course, stop_margin: float) -> Hindrance | None:
        """The first thing that the body would touch. `stop_margin` is taken off the room before it."""
        barriers = self._near(course.places, self._body.radius + 2 * CELL)
        if not len(barriers.points):
            return None
        firsts, gaps = self._body.touches(barriers.points, course.places, course.facings)
        real = barriers.certain
        self.gap = float(gaps[real].min(initial=math.inf))
        if firsts.min() == len(course.metres):
            return None
        metres = np.append(course.metres, math.inf)
        index = int((metres[firsts] - _SHADOW * real).argmin())
        room = float(course.metres[max(firsts.min() - 1, 0)]) - stop_margin
        return self._hindrance(barriers, index, "ahead")._replace(room=room)

    def hidden_from_nav2(self, direction: complex, metres: float) -> Hindrance | None:
        """A keep-out zone, a drop or a touch on a straight run from here. Nav2's costmaps hold none of these."""
        places = self._here + direction / abs(direction) * np.arange(0, metres + CELL, CELL)
        near = self._near(places, self._body.radius + 2 * CELL, doubts=False)
        hidden = np.isin(near.kinds, (Barrier.KEPT_OUT, Barrier.DROP, Barrier.FELT))
        if not hidden.any():
            return None
        barriers = Barriers(near.points[hidden], near.kinds[hidden])
        facings = np.full(len(places), complex(math.cos(self._pose.yaw), math.sin(self._pose.yaw)))
        firsts, _ = self._body.touches(barriers.points, places, facings)
        return self._hindrance(barriers, int(firsts.argmin()), "ahead") if firsts.min() < len(places) else None

    def in_turn(self, angle: float, pose: Pose | None = None) -> Hindrance | None:
        """What forbids a turn on the spot, here or at `pose`."""
        pose = pose or self._pose
        barriers = self._near(np.array([complex(pose.x, pose.y)]), self._body.radius + 2 * CELL, not self._body.round)
        index = self._body.in_turn(placed_at(Pose().relative_to(pose), barriers.points), angle)
        return None if index < 0 else self._hindrance(barriers, index, "away, too near to turn")

    def patch(self, course: Course | None) -> np.ndarray:
        """The corners of a polygon round what is not known along a course, or else within a turn on the spot."""
        places = course.places if course else np.array([self._here])
        reach = self._body.radius + _PATCH_MARGIN
        barriers = self._senses.map.doubts(*_box(places, reach))
        points = barriers[np.abs((barriers[:, :1] + 1j * barriers[:, 1:]) - places).min(1, initial=math.inf) < reach]
        if not len(points):
            return points
        rim = (points[:, None] + _RIM).reshape(-1, 2)
        return placed_at(self._senses.map.origin, rim[ConvexHull(rim).vertices])

    def _near(self, places: np.ndarray, reach: float, doubts: bool = True) -> Barriers:
        """With no sensor at all, the owner has said that nothing is to be checked but zones and touches."""
        return self._senses.map.barriers(*_box(places, reach), doubts and bool(self._senses.rangers))

    def _hindrance(self, barriers: Barriers, index: int, where: str) -> Hindrance:
        place = complex(*barriers.points[index])
        kind = Barrier(barriers.kinds[index])
        message = f"{_IN_THE_WAY[kind]} {abs(place - self._here):.2f} m {where}"
        if kind is Barrier.STRUCK and CAMERA in self._senses.rangers and not self._senses.rangers[CAMERA].saw_floor:
            message += ", and no floor so far. If nothing is there, check its mount, camera_info and the depth's units"
        if kind.is_doubt:
            return Hindrance(Halt.UNSEEN, message + self._remedy(kind), 0.0, place, kind)
        return Hindrance(Halt.OBSTACLE, message, 0.0, place, kind)

    def _remedy(self, kind: Barrier) -> str:
        """What the owner can change, if the robot is blind further out than its start is clear."""
        senses, settings = self._senses, self._senses.settings
        if kind is Barrier.DARK:
            return ". It is dark or shiny, or a deep drop"
        if CAMERA not in senses.rangers:
            return ". A laser alone needs no_drops and laser_is_enough, if they are true of the building"
        blind = senses.blind_distance
        needed = blind + _SIDES - self._body.front
        if needed <= settings.clear_start:
            return ""
        seen = f"only from {blind:.2f} m on" if math.isfinite(blind) else "nowhere"
        mends = [f"raise clear_start to {needed + CELL:.2f}"] if math.isfinite(blind) else []
        mends.append("declare no_drops" if kind is Barrier.NO_FLOOR else "set max_obstacle_height to its height")
        return f". Its cameras show the floor and all of its height {seen}. Add a camera, or {', or '.join(mends)}"

    def _too_close(self, camera: Ranger) -> bool:
        """Whether something near explains why a camera sees nothing, so that it is not dead and the robot may turn."""
        assert camera.reading
        if camera.crowded and self._body.round:  # a round body that turns touches nothing new
            return True
        eye = camera.reading.eye
        reach = self._senses.settings.blind_range + 0.1
        points = self._near(np.array([self._here]), self._body.radius + reach, False).points
        ahead, aside = (placed_at(Pose().relative_to(self._pose), points) - eye[:2]).T
        return bool(((np.abs(aside) < ahead) & (ahead < reach)).any())

    def _explains(self, camera: Ranger, reading: DepthReading) -> bool:
        """Whether the map already holds what hides the nearest floor: an obstacle, or dark floor seen from afar."""
        world = self._senses.map
        rays = np.stack([np.cos(reading.veiled), np.sin(reading.veiled)], -1)[:, None]

        def along(metres: np.ndarray) -> np.ndarray:
            points = reading.eye[:2] + rays * metres[..., None]
            return placed_at(camera.pose, points.reshape(-1, 2)).reshape(points.shape)

        near = np.arange(0, 1.3 * self._senses.settings.blind_range + CELL, CELL / 2)
        taken = world.taken_at(along(near[None])).any(1)
        floor = along(reading.veil_floor[:, None] + np.arange(-2, 4) * CELL)
        dark = (world.floor_at(floor) == evidence.DARK).any(1) | world.vouched_for(floor[:, 2])
        explained = taken | (reading.veil_is_low & (dark | self._senses.settings.no_drops))
        # The edge of a veil is ragged, so a ray or two beside what is explained count as explained too.
        return bool((np.convolve(explained, np.ones(5))[2:-2] > 0).all())

    def _frozen_in_turn(self) -> Hindrance | None:
        """A turn may begin on a reading that stood still, which shows whether the sensor or the view is to blame."""
        for name, ranger in self._senses.rangers.items():
            if ranger.frozen and abs(wrap_angle(self._pose.yaw - ranger.changed_at.yaw)) > FROZEN_TURN:
                return Hindrance(Halt.SENSOR_FAULT, _FROZEN.format(name))
        return None


def _box(places: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    x, y = places.real, places.imag
    return np.array([x.min() - reach, y.min() - reach]), np.array([x.max() + reach, y.max() + reach])
