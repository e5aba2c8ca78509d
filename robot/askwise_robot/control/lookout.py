"""Whether the next bit of a motion is safe. It needs evidence of free space: to see no obstacle is not enough."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from askwise_policies.geometry import Pose, wrap_angle
from askwise_robot.control.path_follower import Intent
from askwise_robot.control.senses import CAMERA, FROZEN_TURN, Ranger, Senses
from askwise_robot.perception.memory import seen_from
from askwise_robot.trip.codes import MotionEnd


class Halt(Enum):
    """Named as the result codes of askwise_msgs/Motion."""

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


class Hindrance(NamedTuple):
    halt: Halt
    message: str
    room: float = 0.0  # metres that can be driven before it


class Lookout:
    """What the senses say at one moment, about a robot at `pose`."""

    def __init__(self, senses: Senses, pose: Pose) -> None:
        self._senses, self._pose, self._body = senses, pose, senses.body
        self._around = {name: ranger.memory.around(pose) for name, ranger in senses.rangers.items()}

    def gap(self) -> float:
        """Metres to the nearest obstacle that is not behind."""
        gaps = (self._body.gaps(points[points[:, 0] > 0]).min(initial=math.inf) for points in self._around.values())
        return float(min(gaps, default=math.inf))

    def hindrance(self, intent: Intent, may_turn_blind: bool) -> Hindrance | None:
        """For a run, the nearest one on its line, however far. For a turn on the spot, any that forbids it."""
        rangers = self._senses.rangers
        blind = {name: ranger for name, ranger in rangers.items() if ranger.reading and ranger.reading.blind}
        excused = not intent.metres and (may_turn_blind or len(blind) < len(rangers))
        for name, ranger in blind.items():
            assert ranger.reading
            if not excused and not (name == CAMERA and self._too_close(ranger)):
                return Hindrance(Halt.STALE_SENSOR, f"the {name} is unusable: {ranger.reading.blind}")
        if not intent.metres:
            return (None if may_turn_blind else self._frozen_in_turn()) or self._in_turn(intent.radians)
        if blind:
            return Hindrance(Halt.OBSTACLE, f"the {CAMERA} is too close to an obstacle to see")
        found = [one for name in rangers for one in (self._unseen(name), self._obstacle(name)) if one]
        return min(found, key=lambda one: max(one.room, 0.0), default=None)

    def _too_close(self, camera: Ranger) -> bool:
        """Whether a remembered obstacle explains why it sees nothing."""
        assert camera.reading
        ahead, aside, _ = (np.concatenate([*self._around.values()]) - camera.reading.eye).T
        return bool(((np.abs(aside) < ahead) & (ahead < self._senses.settings.blind_range + 0.1)).any())

    def _frozen_in_turn(self) -> Hindrance | None:
        """A turn may begin on a reading that stood still, which shows whether the sensor or the view is to blame."""
        for name, ranger in self._senses.rangers.items():
            if ranger.frozen and abs(wrap_angle(self._pose.yaw - ranger.changed_at.yaw)) > FROZEN_TURN:
                return Hindrance(Halt.SENSOR_FAULT, _FROZEN.format(name))
        return None

    def _in_turn(self, angle: float) -> Hindrance | None:
        for name, points in self._around.items():
            if (index := self._body.in_turn(points, angle)) >= 0:
                reach = math.hypot(*points[index, :2])
                return Hindrance(Halt.OBSTACLE, f"the {name} shows an obstacle {reach:.2f} m away, too near to turn")
        return None

    def _obstacle(self, name: str) -> Hindrance | None:
        room, index = self._body.room_ahead(self._around[name])
        if math.isinf(room):
            return None
        ahead, _, height = self._around[name][index]
        message = f"the {name} shows {'a drop' if name == CAMERA and not height else 'an obstacle'} {ahead:.2f} m ahead"
        if name == CAMERA and not self._senses.rangers[name].saw_floor:
            message += ", and no floor so far. If nothing is there, check its mount, camera_info and the depth's units"
        return Hindrance(Halt.OBSTACLE, message, room)

    def _unseen(self, name: str) -> Hindrance | None:
        ranger = self._senses.rangers[name]
        reading = ranger.reading
        assert reading
        if ranger.frozen:
            return Hindrance(Halt.SENSOR_FAULT, _FROZEN.format(name))
        if ranger.contradiction:
            return Hindrance(Halt.SENSOR_FAULT, f"the {name} {ranger.contradiction}")
        if name != CAMERA and CAMERA in self._senses.rangers:  # the camera shows the way; a laser cannot see a drop
            return None
        room, _ = self._body.room_ahead(seen_from(self._pose.relative_to(ranger.pose), reading.unseen))
        return Hindrance(Halt.UNSEEN if name == CAMERA else Halt.STALE_SENSOR, f"the {name} {reading.why_unseen}", room)
