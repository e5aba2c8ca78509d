"""The sentences for a trip's codes."""

from askwise.conformal.asking.rules import ALWAYS
from askwise.errors import InputError
from askwise_robot.trip.codes import Cause, Outcome, Phase, Refusal

_CAUSES = {
    Cause.UNSURE: "{}",
    Cause.EVERY_STEP: ALWAYS,
    Cause.PACING: "pacing: the last {} steps reached no new place",
    Cause.BLOCKED: "stuck: the way is blocked",
    Cause.HEMMED_IN: "stuck: it sees no way to go",
    Cause.WAY_BLOCKED: "the way to the place that was pointed at is blocked: {}",
    Cause.WAY_LEFT: "the robot was moved on its way to the place that was pointed at",
    Cause.UNREACHABLE: "the place that was pointed at cannot be reached: {}",
    Cause.WHICH_PLACE: "it remembers places that this could mean",
    Cause.WENT_WRONG: "an order like this one ended at the wrong place before",
    Cause.NO_KNOWN_WAY: "it remembers the place, but cannot get there: {}",
    Cause.UNSEEN: "it cannot see that the way is clear: {}",
    Cause.STEP_LIMIT: "it has taken {} steps, which is its limit, and goes on only if it is told where to",
    Cause.UNREADABLE: "the policy's answer cannot be read as a move: {}",
}
_REFUSALS = {
    Refusal.ENDED: "no trip is under way.",
    Refusal.NOT_OPEN: "that request is not open: it has been answered, or the robot has moved on.",
    Refusal.OUT_OF_RANGE: "action {} is out of range: there are {} candidates.",
    Refusal.MASKED: "action {} is masked by the policy.",
    Refusal.ALREADY_THERE: "the robot is already there. Point further away, or tell it to stop there.",
    Refusal.UNREACHABLE: "the robot cannot get to that place: {}.",
    Refusal.NOT_PAUSED: "the trip is not paused.",
    Refusal.NO_INSTRUCTION: "the new instruction is empty.",
    Refusal.NO_SUCH_PLACE: "the robot remembers no place {}.",
    Refusal.NO_PLACES_OFFERED: "this request offers no places to decline.",
    Refusal.NO_PATCH: "this request is not about a patch of floor.",
}
_ENDINGS = {
    Outcome.STOPPED: "STOP was chosen",
    Outcome.STEP_LIMIT: "the limit of {} steps was reached",
    Outcome.CANCELLED: "the goal was cancelled",
    Outcome.ABORTED: "the operator aborted the trip",
    Outcome.MOTION_FAILED: "the motion failed",
    Outcome.WORLD_ENDED: "the world ended the episode",
}
_TIME_OUTS = {
    Phase.RESETTING: "no result from the policy within {:g} s",
    Phase.OBSERVING: "no observation within {:g} s",
    Phase.DECIDING: "no result from the policy within {:g} s",
    Phase.ASKING: "nobody answered within {:g} s",
    Phase.MOVING: "no end to the motion within {:g} s",
    Phase.HALTING: "no end to the motion within {:g} s",
}
PAUSED_BY_OPERATOR = "an operator paused it"
TAKEN_OVER = "someone took the robot over"
STOP_IS_PRESSED = "the emergency stop is pressed"
STOP_WAS_PRESSED = "the emergency stop was pressed in this trip"
DRIVER_RESTARTED = "the driver was restarted"


class Refused(InputError):
    """A trip has refused what a person told it, and is unchanged.

    Args:
        code: Why it refused.
        *facts: The values that go into that code's sentence.
    """

    def __init__(self, code: Refusal, *facts: object) -> None:
        super().__init__(_REFUSALS[code].format(*facts))
        self.code = code


def reason_to_ask(cause: Cause, detail: object = "") -> str:
    """The sentence for a `cause`. `detail` is what the ask rule, the driver or the planner adds to it."""
    return _CAUSES[cause].format(detail).removesuffix(": ")


def ending(outcome: Outcome, *facts: object) -> str:
    """The sentence for an `outcome`, with its `facts` filled in."""
    return _ENDINGS[outcome].format(*facts)


def time_out(phase: Phase, seconds: float, hint: str) -> str:
    """The sentence for a `phase` that took more than `seconds`, followed by any `hint` at the cause."""
    sentence = _TIME_OUTS[phase].format(seconds)
    return f"{sentence}; {hint}" if hint else sentence
