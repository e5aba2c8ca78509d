"""A disturbed trip in simulated time, on the code that the perceiver, the driver and the navigator run."""

from collections import deque
from typing import NamedTuple

from askwise import InputError
from askwise_policies import Inference, Observation
from askwise_robot.action_spaces.waypoints import Waypoints
from askwise_robot.control.lock_step import SteppedRobot
from askwise_robot.control.lookout import Halt
from askwise_robot.control.senses import Senses
from askwise_robot.episode import RETRIES, STUCK_ASKS, MotionEnd, Navigation, Outcome, Phase
from askwise_robot.perception.readings import Reading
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
    navigation, pauses, looks = Navigation(None, None, MAX_STEPS, retries=RETRIES, stuck_asks=STUCK_ASKS), 0, 0
    while navigation.phase is not Phase.ENDED:
        try:
            looks += 1
            _step(course, robot, finder, navigation)
        except InputError as error:
            if robot.halt is not Halt.TAKEN_OVER:
                navigation.end(Outcome.OBSERVATION_FAILED, str(error))
        except _Restarted:
            robot.halt = Halt.TAKEN_OVER
        if robot.halt is Halt.TAKEN_OVER:  # the navigator pauses until a person resumes
            robot.halt, pauses = None, pauses + 1
            robot.rest(ANSWER_TIME)
            if navigation.current:
                navigation.look_again()
    arrived = navigation.outcome is Outcome.STOPPED and course.arrived()
    times = robot.seconds, hardware.metres, robot.looking_seconds, looks
    return Trip(arrived, navigation.asks + pauses, navigation.message, hardware.collisions > 0, *times)


def _step(course: Course, robot: SteppedRobot, finder: Waypoints, navigation: Navigation) -> None:
    seen = robot.observe(finder)
    best, sure = course.choice(seen.candidates, seen.pose)
    logits = [10.0 * (index == best) for index in range(len(seen.candidates))]
    step = navigation.decide(Observation(seen.candidates), Inference(logits))
    if not sure and navigation.phase is Phase.MOVING:
        navigation.ask("unsure")
    if navigation.phase is Phase.ASKING:
        course.clear_the_way()
        robot.rest(ANSWER_TIME)
        navigation.answer(step.request_id, best)
    ended: tuple[MotionEnd, str] = ("arrived", "") if step.chosen.stop else robot.drive(step.chosen.path)
    how, message = ended
    if robot.halt is not Halt.TAKEN_OVER:
        navigation.moved(how, message)
