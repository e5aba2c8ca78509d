"""The episode core. Rollouts, certification's counterfactuals and the ROS navigator all run this one machine.

    OBSERVING --decide--> MOVING --moved--> OBSERVING ...
        \\--decide--> ASKING --answer or point--> MOVING

STOP, the step limit, the world and every failure lead to ENDED.
"""

import math
import time
import uuid
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

import numpy as np

from askwise.conformal.asking.gate import Decision, Gate
from askwise.conformal.asking.rules import ALWAYS
from askwise.distribution import as_row, from_logits
from askwise.errors import InputError
from askwise_policies import Candidate, Observation
from askwise_policies.geometry import Pose, compose
from askwise_policies.policy import Inference, scored_candidates
from askwise_robot.pacing import PACING, Pace
from askwise_robot.pointing.ways import Leg, Unreachable, Way

MAX_STEPS = 15  # the ENCP paper's limit on R2R
RETRIES, STUCK_ASKS = 1, 3  # a robot's defaults, for each step
STUCK = "stuck: the way is blocked"  # the reason of such an ask


class Phase(Enum):
    OBSERVING = auto()
    ASKING = auto()
    MOVING = auto()
    ENDED = auto()


class Outcome(Enum):
    """Named as the codes of askwise_msgs/Outcome."""

    STOPPED = auto()
    STEP_LIMIT = auto()
    CANCELLED = auto()
    ABORTED = auto()
    HELP_TIMEOUT = auto()
    POLICY_FAILED = auto()
    OBSERVATION_FAILED = auto()
    MOTION_FAILED = auto()
    WORLD_ENDED = auto()


MotionEnd = Literal["arrived", "blocked", "failed", "world_ended"]  # the last has arrived, and ends the episode
Source = Literal["policy", "operator", "guidance"]  # guidance is what an earlier answer said about this step
Event = Literal["started", "decided", "executed", "discarded", "changed", "ended"]
Cause = Literal["unsure", "stuck", "unreachable"]  # of a request for help


@dataclass
class Step:
    candidates: tuple[Candidate, ...]
    inference: Inference
    decision: Decision
    action: int | None = None  # None until the policy's choice or an answer settles it
    request_id: str = ""  # fresh for each request, so that no late answer can match another
    deadline: float = math.inf
    source: Source = "policy"
    cause: Cause = "unsure"
    leg: Candidate | None = None  # of the way to a place; it is carried out in place of the candidate at `action`

    @property
    def chosen(self) -> Candidate:
        assert self.action is not None
        return self.leg or self.candidates[self.action]


class Navigation:
    """Without a `gate` it takes the policy's best action. With `always_ask` every step goes to the operator.

    A blocked step is observed and decided afresh, `retries` times. Then the operator is asked, at most `stuck_asks`
    times, as they also are when STOP is all that is offered. After `pacing` steps that reach no new place they are
    asked until one does. Each of `subscribers` is told every event.
    """

    def __init__(
        self,
        policy_state: Any,
        gate: Gate | None,
        max_steps: int = MAX_STEPS,
        *,
        always_ask: bool = False,
        retries: int = 0,
        stuck_asks: int = 0,
        pacing: int = 0,
        help_timeout: float = math.inf,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.policy_state = policy_state  # advances only once a step has been executed
        self.phase = Phase.OBSERVING
        self.steps: list[Step] = []  # those executed
        self.current: Step | None = None
        self.outcome: Outcome | None = None
        self.message = ""
        self.asks = 0
        self.subscribers: list[Callable[[Event], None]] = []
        self._new_gate = gate.episode if gate else lambda: None
        self._gate = self._new_gate()
        self._needs_cues = gate is not None and "history" in gate.rule.needs
        self.way: Way | None = None  # to the place that was pointed at, after the step in hand
        self._seen: Observation | None = None  # of the step in hand
        self._unreached = ""  # why the way failed, which the next step asks about
        self.taken_over = False  # a person has paused it or changed its instruction, so an arrival is not its own
        self.first_step = 0  # under the instruction in force
        self._max_steps, self.always_ask, self._retries, self._blocked = max_steps, always_ask, retries, 0
        self._pacing, self._pace, self._paced = pacing, Pace(), Pace()  # as of the last executed step, and of this one
        self._stuck_asks, self._help_timeout, self._clock = stuck_asks, help_timeout, clock

    def fork(self) -> "Navigation":
        """A copy that goes on by itself, with no subscribers. Executed steps and policy states never change."""
        twin = copy(self)
        twin.steps, twin.current, twin.subscribers = list(self.steps), copy(self.current), []
        twin._gate = self._gate.fork() if self._gate else None
        return twin

    def decide(self, observation: Observation, inference: Inference, own: Decision | None = None) -> Step:
        """Raises `InputError` if the policy's output is unusable; the caller then ends the episode.

        `own` is this step's entry of `own_choices`, from a caller that made them for a whole batch.
        """
        assert self.phase is Phase.OBSERVING
        candidates = scored_candidates(inference, observation)
        if self._gate and self._needs_cues:
            stop, position, ends = whereabouts(candidates, observation.odometry)
            decision = self._gate.decide(inference.logits, stop=stop, position=position, ends=ends)
        elif self._gate:
            decision = self._gate.decide(inference.logits)
        else:
            decision = own or own_choices([as_row(inference.logits)])[0]
        step = self.current = Step(candidates, inference, decision, decision.best)
        self.phase, self._seen, way, self.way = Phase.MOVING, observation, self.way, None
        if self._pacing:
            self._paced = self._pace.at(observation.odometry, bool(self.steps) and self.steps[-1].source != "policy")
        try:
            leg = way and self.first_leg(way)
        except Unreachable as error:
            leg, self._unreached = None, f"the place that was pointed at cannot be reached: {error}"
        if leg:
            step.decision = decision._replace(ask=False, reason="")
            self._take(step, leg, "guidance")
        elif self._unreached:
            self.ask(self._unreached, "unreachable")
        elif self._stuck_asks and (self._blocked > self._retries or _hemmed_in(observation)):
            self.ask(STUCK, "stuck")
        elif self._paced.idle >= self._pacing > 0 and not step.chosen.stop:
            self.ask(PACING.format(self._paced.idle))
        elif decision.ask or self.always_ask:
            self.ask(decision.reason or ALWAYS)
        self._unreached = ""
        self.tell("decided")
        return step

    def ask(self, reason: str, cause: Cause = "unsure") -> None:
        """Put the step in hand to the operator, before it is carried out."""
        step = self.current
        assert self.phase is Phase.MOVING and step
        step.decision, step.action, step.cause = step.decision._replace(ask=True, reason=reason), None, cause
        step.request_id, step.deadline = str(uuid.uuid4()), self._clock() + self._help_timeout
        self.phase, self.asks = Phase.ASKING, self.asks + 1

    def open_request(self, request_id: str) -> Step:
        """The step that this request is about. Raises `InputError` unless it still waits for an answer."""
        self.check_deadline()
        if self.phase is not Phase.ASKING or self.current is None or request_id != self.current.request_id:
            raise InputError(f"request {request_id!r} is not open.")
        return self.current

    def answer(self, request_id: str, action: int | None) -> None:
        """Take an operator's action, in the set or not, or None to abort."""
        step = self.open_request(request_id)
        if action is None:
            self.end(Outcome.ABORTED, "the operator aborted the episode")
        elif not 0 <= action < len(step.candidates):
            raise InputError(f"action {action} is out of range: there are {len(step.candidates)} candidates.")
        elif not step.decision.valid[action]:
            raise InputError(f"action {action} is masked by the policy.")
        else:
            step.action, step.source, self.phase = action, "operator", Phase.MOVING

    def point(self, request_id: str, way: Way) -> None:
        """Take a place as the answer. Each leg of the way is a step, and none of them asks unless it fails."""
        step = self.open_request(request_id)
        if not (leg := self.first_leg(way)):
            raise Unreachable("the robot is already there")
        self._take(step, leg, "operator")

    def first_leg(self, way: Way) -> Leg | None:
        """How the step in hand would set out on `way`. It changes nothing."""
        assert self.current and self._seen
        return way.leg(self.current.candidates, self.current.decision.valid, self._seen)

    def _take(self, step: Step, leg: Leg, source: Source) -> None:
        step.action, step.leg, step.source, self.way, self.phase = leg.action, leg.move, source, leg.rest, Phase.MOVING

    def check_deadline(self) -> None:
        if self.phase is Phase.ASKING and self.current and self._clock() >= self.current.deadline:
            self.end(Outcome.HELP_TIMEOUT, f"nobody answered within {self._help_timeout:g} s")

    def look_again(self) -> None:
        """Drop the step in hand, as when the robot was moved while it waited. The policy's state stays."""
        assert self.phase in (Phase.ASKING, Phase.MOVING)
        if self._gate:
            self._gate.discard()
        if self.current and self.current.leg:
            self._unreached = self._unreached or "the robot was moved on its way to the place that was pointed at"
        self.current, self.way, self.phase = None, None, Phase.OBSERVING
        self.tell("discarded")

    def take_over(self) -> None:
        """A person steps in between two steps, and may move the robot: no way, blockage or pacing still holds."""
        assert self.phase is Phase.OBSERVING
        self.taken_over, self.way, self._unreached, self._blocked = True, None, "", 0
        self._pace = self._paced = Pace()

    def begin_anew(self, policy_state: Any) -> None:
        """Follow an instruction from here, with a fresh memory and step limit."""
        assert self.phase is Phase.OBSERVING and not self.way
        self.policy_state, self.first_step = policy_state, len(self.steps)
        self._gate = self._new_gate()

    def moved(self, how: MotionEnd = "arrived", message: str = "") -> None:
        """Say how the chosen candidate's motion ended. STOP arrives at once."""
        step = self.current
        assert self.phase is Phase.MOVING and step and step.action is not None
        if how == "blocked" and self._blocked < self._retries + (self._stuck_asks or STUCK_ASKS * bool(step.leg)):
            if step.leg:
                self._unreached = f"the way to the place that was pointed at is blocked: {message}".removesuffix(": ")
            self._blocked += 1
            return self.look_again()
        if how in ("blocked", "failed"):
            return self.end(Outcome.MOTION_FAILED, message or f"the motion ended as {how}")
        if self._gate:
            self._gate.executed(step.action, helped=step.source != "policy")
        self.steps.append(step)
        self._pace = self._paced
        self.policy_state, self.current, self.phase, self._blocked = step.inference.state, None, Phase.OBSERVING, 0
        self.tell("executed")
        if step.chosen.stop:
            self.end(Outcome.STOPPED, "STOP was chosen")
        elif how == "world_ended":
            self.end(Outcome.WORLD_ENDED, message or "the world ended the episode")
        elif len(self.steps) - self.first_step >= self._max_steps:
            self.end(Outcome.STEP_LIMIT, f"the limit of {self._max_steps} steps was reached")

    def end(self, outcome: Outcome, message: str) -> None:
        """The first reason given is the one that stands."""
        if self.phase is not Phase.ENDED:
            self.phase, self.outcome, self.message = Phase.ENDED, outcome, message
            self.tell("ended")

    def tell(self, event: Event) -> None:
        for subscriber in self.subscribers:
            subscriber(event)


def _hemmed_in(observation: Observation) -> bool:
    """Perception found nowhere to go. A policy that itself offers only STOP has chosen to."""
    return bool(observation.candidates) and all(one.stop for one in observation.candidates)


def whereabouts(candidates: Sequence[Candidate], odometry: Pose) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The candidates that stop, the robot's position, and where each candidate ends, in the episode's frame."""
    ends = [compose(odometry, candidate.path[-1]) if candidate.path else odometry for candidate in candidates]
    stop = [index for index, candidate in enumerate(candidates) if candidate.stop]
    return stop, np.array(odometry[:3], float), np.array([end[:3] for end in ends], float)


def own_choices(rows: Sequence[Any]) -> list[Decision]:
    """With no gate, each step's decision is its best action. `rows` are from `as_row`."""
    counts = [*map(len, rows)]
    logits = np.full((len(rows), max(counts)), -np.inf)
    logits[np.arange(logits.shape[1]) < np.array(counts)[:, None]] = np.concatenate(rows)
    probabilities, valid = from_logits(logits)
    return [
        Decision([best], best, False, "", probabilities[row, :count], valid[row, :count])
        for row, (best, count) in enumerate(zip(probabilities.argmax(axis=1).tolist(), counts, strict=True))
    ]
