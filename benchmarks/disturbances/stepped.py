"""A disturbed trip in simulated time, on the code that the perceiver, the driver and the navigator run."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from askwise import InputError
from askwise_policies import Inference, Observation
from askwise_policies.geometry import compose
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lock_step import SteppedRobot
from askwise_robot.control.lookout import Halt
from askwise_robot.control.senses import CAMERA, Senses
from askwise_robot.mapping.planning import Reachable
from askwise_robot.perception.readings import DepthReading, Reading
from askwise_robot.perception.sensors import Sight
from askwise_robot.pointing.ways import REACH, Unreachable
from askwise_robot.trip.codes import Outcome, Phase
from askwise_robot.trip.commands import Ask, Move, Observe, Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import RETRIES, STUCK_ASKS, TripSettings
from askwise_robot.trip.steps import Step
from askwise_robot.trip.wording import Refused
from benchmarks.disturbances.course import NEAR_ENOUGH, Course
from benchmarks.disturbances.hardware import Hardware

_GAIN = 0.3  # metres by which a place must be nearer to the goal, to be worth pointing at


class TripResult(NamedTuple):
    arrived: bool
    asks: int  # a pause that a person must end counts as one
    message: str
    collided: bool
    seconds: float
    metres: float
    looking_seconds: float
    looks: int

    def verdict(self, cause: str) -> str:
        """`cause` names the fault that had to end it, if there was one."""
        if self.collided:
            return "collided"
        if self.arrived:
            return "asked and arrived" if self.asks else "arrived"
        if cause:
            return "stopped with the true cause" if cause in self.message else "ended otherwise"
        return "asked and did not arrive" if self.asks else "ended otherwise"


class _Restarted(Exception):
    pass


class DisturbedRobot(SteppedRobot):
    """It may have further cameras. Its frames can be late, missing or wrongly stamped, and its driver can restart."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._on_the_way: deque[tuple[str, Reading, float]] = deque()
        super().__init__(hardware, hardware.settings)

    def rangers(self) -> list[str]:
        return [*super().rangers(), *(f"{CAMERA} {mount}" for mount in self._hardware.build.others)]

    def stamp(self) -> float:
        return self.seconds + self._hardware.stamp_error

    def read(self, sight: Sight) -> None:
        super().read(sight)
        for mount in self._hardware.build.others:
            _, depth, camera = self._hardware.sight(mount=mount)
            assert depth is not None
            self.deliver(f"{CAMERA} {mount}", DepthReading(depth, camera, self._hardware.settings, False), self.stamp())

    def sense(self) -> None:
        super().sense()
        # A frame is placed once odometry has reached its stamp.
        while self._on_the_way and self._on_the_way[0][2] + self._hardware.delay <= self.seconds + 1e-6:
            super().deliver(*self._on_the_way.popleft())

    def deliver(self, name: str, reading: Reading, at: float) -> None:
        if self._hardware.restart:
            self._hardware.restart, self.senses = False, Senses(self._hardware.settings, list(self.senses.rangers))
            raise _Restarted
        if not self._hardware.silent:
            self._on_the_way.append((name, reading, at))


def stepped_trip(course: Course) -> TripResult:
    hardware, robot = course.hardware, DisturbedRobot(course.hardware)
    finder = Waypoints(robot.senses.body.clearance, robot.senses.body.standoff)
    limits = TripSettings(course.max_steps, course.answers == "place", RETRIES, STUCK_ASKS, on_robot=True, goes_on=True)
    machine = TripMachine("Go to the goal.", None, limits)
    pauses = looks = 0
    while not machine.ended:
        if hardware.collisions:
            machine.end(Outcome.MOTION_FAILED, "it touched something, or fell")
            break
        if machine.phase is Phase.OBSERVING and course.is_hopeless():
            machine.end(Outcome.CANCELLED, "the operator gave up, as it got no nearer")
            break
        try:
            looks += machine.phase is Phase.OBSERVING
            _carry_out(course, robot, finder, machine)
        except InputError as error:
            if robot.halt is Halt.TAKEN_OVER:
                machine.pause()
            else:
                machine.end(Outcome.OBSERVATION_FAILED, str(error))
        except _Restarted:
            machine.driver_restarted()
        if machine.phase is Phase.PAUSED:
            robot.halt = None
            pauses += 1
            robot.rest(course.answer_time)
            machine.resume()
    ended = machine.ended
    assert ended
    arrived = ended.outcome is Outcome.STOPPED and course.arrived()
    times = robot.seconds, hardware.metres, robot.spent["looking"], looks
    return TripResult(arrived, ended.asks + pauses, ended.message, hardware.collisions > 0, *times)


def _carry_out(course: Course, robot: SteppedRobot, finder: Waypoints, machine: TripMachine) -> None:
    """The course stands in for the policy, and its best candidate is also the operator's answer."""
    match machine.command:
        case Reset(id=reset_id):
            machine.policy_ready(reset_id, None)
        case Observe(id=observation_id, brief=brief):
            seen = robot.observe(finder, brief)
            best, sure = course.choice(seen.candidates, seen.pose)
            logits = [10.0 * (index == best) for index in range(len(seen.candidates))]
            machine.observed(observation_id, Observation(seen.candidates, odometry=seen.pose))
            machine.scored(observation_id, Inference(logits))
            if not sure and machine.phase is Phase.MOVING:
                machine.ask_instead("unsure")
        case Ask(step):
            course.clear_the_way()
            robot.rest(course.answer_time)
            if not (course.answers == "place" and _pointed(course, robot, machine, step)):
                machine.answer(step.request_id, step.decision.best)
        case Move(step) if step.chosen.stop:
            machine.moved(step.observation_id)
        case Move(step):
            how, message = robot.drive(step.chosen.path, answered=step.source == "operator")
            machine.moved(step.observation_id, how, message, robot.patch.tolist())


def _pointed(course: Course, robot: SteppedRobot, machine: TripMachine, step: Step) -> bool:
    """The operator points at the furthest place on the way that the robot accepts, with a stop if that is the goal."""
    pose, truth, floor = robot.base.odometry(), course.hardware.pose, robot.senses.floor_map()
    left = course.ways.left(truth)
    if floor is None or left < NEAR_ENOUGH:
        return False
    reachable = Reachable(floor, pose, robot.senses.body.clearance, REACH)
    for place in course.ways.route(truth)[:5:-3]:
        with suppress(Unreachable, Refused):
            way = reachable.way_to(compose(pose, place.relative_to(truth)), False)
            end = course.ways.left(course.truly(way.points[-1])) if way.points else left
            if end < left - _GAIN:
                machine.point(step.request_id, replace(way, stop=end < NEAR_ENOUGH / 2))
                return True
    return False
