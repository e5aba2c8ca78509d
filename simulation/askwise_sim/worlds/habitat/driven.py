"""Habitat with a robot's body: round, on wheels, and stopped by what it touches."""

import math
from copy import copy, deepcopy
from typing import Any

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise_policies import Candidate, Observation
from askwise_policies.geometry import Pose, compose, wrap_angle
from askwise_robot.control.lock_step import SteppedRobot
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.settings import DriveSettings
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.perception.looking_around import Seen
from askwise_robot.perception.sensors import Sight
from askwise_robot.trip.codes import MotionEnd
from askwise_sim.embodied import Embodied
from askwise_sim.world import Episode
from askwise_sim.worlds.habitat.episodes import HabitatEpisode
from askwise_sim.worlds.habitat.world import RIGS, HabitatTrip, HabitatWorld

_RADIUS = DriveSettings().robot_radius
_BEYOND_THE_VIEW = 0.12  # metres past the nearest floor in view that are declared clear at the start
# The body takes steps of 0.1 m, and its navmesh lies up to 0.04 m above the floor that it sees.
_STEPS: dict[str, Any] = {"max_step_down": 0.1, "min_obstacle_height": 0.05}
_SHORT = 1e-3  # metres short of where it was sent, from which the body has touched something


class DrivenWorld(HabitatWorld):
    """A Habitat world whose trips run the robot's own perception and control, in lock step with the simulator."""

    collisions: int = 0
    slides = False

    @property
    def settings(self) -> DriveSettings:
        """The defaults, with the steps that its body takes, and a clear start that reaches the floor that it sees."""
        rig = RIGS[self.action_space]
        blind = rig.height / math.tan(math.radians(rig.degrees) / 2)
        return DriveSettings(clear_start=round(blind + _BEYOND_THE_VIEW - _RADIUS, 2), **_STEPS)

    def conditions(self) -> Conditions:
        return super().conditions() | self.settings.conditions() | Conditions(looking=None if self.steps else "turning")

    def start(self, episode: Episode) -> "DrivenTrip":
        assert isinstance(episode, HabitatEpisode)
        return DrivenTrip(self, episode)


class DrivenTrip(HabitatTrip, Embodied):
    """A trip that is also the base under a `SteppedRobot`, or under the ROS nodes.

    `pose` keeps the heading that candidates are relative to, while the body turns to look.
    """

    _world: DrivenWorld

    def __init__(self, world: DrivenWorld, episode: HabitatEpisode) -> None:
        super().__init__(world, episode)
        place, self._room = self._sim.roll(self.pose[:3], self.pose[:3], _RADIUS)
        if not math.dist(place, self.pose[:3]) < 1:  # also for NaN
            raise InputError(f"episode {episode.id}: a robot {2 * _RADIUS:g} m wide does not fit near its start.")
        self._body = self.pose = self._origin = Pose(*place)._replace(yaw=self.pose.yaw)
        self._places = [self.pose]
        self._collisions, self._touching = 0, False
        self._seconds = self._looking_seconds = 0.0
        self._looking = self._guided = False
        self._frame: Sight | None = None  # from where the body stands
        self._robot: SteppedRobot | None = None
        self._seen: Seen | None = None

    def fork(self) -> "DrivenTrip":
        twin = copy(self)
        twin._places, twin._robot = list(self._places), deepcopy(self._robot, {id(self): twin})
        return twin

    def observe(self) -> Observation:
        try:
            seen = self._seen or self._look()
        except InputError as error:
            raise InputError(f"episode {self._episode.id}: {error}") from None
        ahead = seen.sights[0]
        self._proposed = (self.pose, seen.candidates)
        return Observation(seen.candidates, seen.views, seen.pose, self._step, *self._previous, ahead.rgb, ahead.depth)

    def execute(self, candidate: Candidate, index: int) -> MotionEnd:
        self.observe()
        assert self._robot
        how, sim = self._robot.drive(candidate.path)[0], self._sim
        self.pose, self._seen = self._body, None
        if how not in ("arrived", "blocked"):  # no person is there to resume a trip
            how = "failed"
        self._guided &= how == "arrived"
        if how == "arrived":
            self._step, self._previous = self._step + 1, (candidate, index)
        try:
            if how != "failed":
                self._look()  # now, so that a fault in looking ends this trip and not the whole run
        except InputError:
            if not sim.close.alive:
                raise
            return "failed"
        return how

    def _look(self) -> Seen:
        self._robot = self._robot or SteppedRobot(self, self._world.settings)
        self.begin_look()
        self._seen = self._robot.observe(self._world.propose, self._guided)
        self._guided = False
        self.end_look(self._seen.pose.yaw)
        self._looked = (self.pose, self._seen.sights)
        return self._seen

    def metrics(self) -> dict[str, float]:
        timed = {"seconds": self._seconds, "seconds_looking": self._looking_seconds}
        if self._robot:  # under ROS it is not known what a robot that stands or turns is doing
            timed |= {f"seconds_{doing}": self._robot.spent[doing] for doing in ("aiming", "driving", "standing")}
        return super().metrics() | timed | {"collisions": float(self._collisions)}

    def sensed(self) -> FloorMap:
        return self._robots_map() or super().sensed()

    def _robots_map(self) -> FloorMap | None:
        return self._robot.senses.floor_map() if self._robot else None

    def guided_next(self) -> None:
        self._guided = True

    def begin_look(self) -> None:
        self._looking = True

    def end_look(self, heading: float) -> None:
        self._looking, self.pose = False, self._body._replace(yaw=wrap_angle(self._origin.yaw + heading))

    def roll(self, velocity: Velocity, seconds: float) -> None:
        """A body that touches something stays where it is. That is one collision, until it has moved on."""
        self._seconds += seconds
        self._looking_seconds += seconds * self._looking
        stride, turn = velocity.linear * seconds, velocity.angular * seconds
        if not stride and not turn:
            return
        end = compose(self._body, Pose(stride * math.cos(turn / 2), stride * math.sin(turn / 2), 0.0, turn))
        self._room -= abs(stride)
        if stride and self._room > _SHORT:  # it cannot have touched anything, so Habitat need not be asked
            self._touching = False
            self._reach(end)
        elif stride:
            reached, self._room = self._sim.roll(self._body[:3], end[:3], _RADIUS)
            touching = math.dist(reached[:2], end[:2]) > min(_SHORT, abs(stride) / 2 + 1e-5)
            if touching and not self._touching:
                self._collisions += 1
                self._world.collisions += 1
            self._touching = touching
            self._room *= not touching
            end = self._body._replace(yaw=end.yaw) if touching else end._replace(z=reached[2])
            self._reach(end)
        self._body, self._frame = end, None

    def odometry(self) -> Pose:
        return self._body.relative_to(self._origin)

    def sight(self, colour: bool = True) -> Sight:
        place, yaw = self._body[:3], self._body.yaw
        if colour and not (self._frame and self._frame.rgb.size):
            self._frame = self._sim.look(place, yaw)[0]
        self._frame = self._frame or self._sim.depth(place, yaw)
        return self._frame

    def scan(self) -> None:
        """Always None, as this robot has no laser."""
