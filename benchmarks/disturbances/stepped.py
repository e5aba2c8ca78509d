"""A disturbed trip in simulated time, on the code that the perceiver, the driver and the navigator run."""

from collections import deque
from typing import NamedTuple

from askwise import InputError
from askwise_policies import Inference, Observation
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lock_step import SteppedRobot
from askwise_robot.control.lookout import Halt
from askwise_robot.control.senses import Senses
from askwise_robot.perception.readings import Reading
from askwise_robot.trip.codes import Outcome, Phase
from askwise_robot.trip.commands import Ask, Move, Observe, Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import RETRIES, STUCK_ASKS, TripSettings
from benchmarks.disturbances.course import Course
from benchmarks.disturbances.hardware import Hardware

MAX_STEPS = 25
ANSWER_TIME = 10.0  # seconds that the operator takes


class Trip(NamedTuple):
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
    """Its frames can be late or missing, and its driver can be restarted."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._on_the_way: deque[tuple[str, Reading, float]] = deque()
        super().__init__(hardware, hardware.settings)

    def deliver(self, name: str, reading: Reading, at: float) -> None:
        if self._hardware.restart:
            self._hardware.restart, self.senses = False, Senses(self._hardware.settings, list(self.senses.rangers))
            raise _Restarted
        if not self._hardware.silent:
            self._on_the_way.append((name, reading, at))
        while self._on_the_way and self._on_the_way[0][2] + self._hardware.delay <= at:
            super().deliver(*self._on_the_way.popleft())


def stepped_trip(course: Course) -> Trip:
    hardware, robot = course.hardware, DisturbedRobot(course.hardware)
    finder = Waypoints(robot.senses.body.clearance, robot.senses.body.standoff)
    machine = TripMachine("Go to the goal.", None, TripSettings(MAX_STEPS, retries=RETRIES, stuck_asks=STUCK_ASKS))
    pauses = looks = 0
    while not machine.ended:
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
            robot.rest(ANSWER_TIME)
            machine.resume()
    ended = machine.ended
    arrived = ended.outcome is Outcome.STOPPED and course.arrived()
    times = robot.seconds, hardware.metres, robot.looking_seconds, looks
    return Trip(arrived, ended.asks + pauses, ended.message, hardware.collisions > 0, *times)


def _carry_out(course: Course, robot: SteppedRobot, finder: Waypoints, machine: TripMachine) -> None:
    """The course stands in for the policy, and its best candidate is also the operator's answer."""
    match machine.command:
        case Reset(id=reset_id):
            machine.policy_ready(reset_id, None)
        case Observe(id=observation_id):
            seen = robot.observe(finder)
            best, sure = course.choice(seen.candidates, seen.pose)
            logits = [10.0 * (index == best) for index in range(len(seen.candidates))]
            machine.observed(observation_id, Observation(seen.candidates))
            machine.scored(observation_id, Inference(logits))
            if not sure and machine.phase is Phase.MOVING:
                machine.ask_instead("unsure")
        case Ask(step):
            course.clear_the_way()
            robot.rest(ANSWER_TIME)
            machine.answer(step.request_id, step.decision.best)
        case Move(step) if step.chosen.stop:
            machine.moved(step.observation_id)
        case Move(step):
            machine.moved(step.observation_id, *robot.drive(step.chosen.path))
