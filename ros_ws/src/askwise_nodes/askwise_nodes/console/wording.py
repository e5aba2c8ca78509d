"""A request's cause in an operator's words. The navigator's own sentence is shown beneath, folded away."""

from typing import Any

from askwise_robot.trip.codes import Cause

_ASKS = {
    Cause.UNSURE: "It is not sure what to do here.",
    Cause.EVERY_STEP: "It is asking at every step for now.",
    Cause.PACING: "It is getting nowhere: its last steps reached no new place.",
    Cause.BLOCKED: "It is stuck: the way is blocked.",
    Cause.HEMMED_IN: "It is stuck: it sees no way to go.",
    Cause.WAY_LEFT: "It was moved on its way to the place that you pointed at.",
    Cause.WHICH_PLACE: "Which of these do you mean?",
    Cause.UNSEEN: "It cannot see the marked patch of floor. Is it safe to drive over?",
}
_ROUTINE = (Cause.UNSURE, Cause.EVERY_STEP, Cause.WHICH_PLACE)


def cause_of(request: Any) -> Cause | None:
    """None for one from a later release."""
    return next((cause for cause in Cause if cause.value == request.cause), None)


def why_it_asks(request: Any) -> str:
    """A cause that has no words here comes with facts of its own, so the navigator's sentence is used."""
    cause = cause_of(request)
    if cause is Cause.WHICH_PLACE and len(request.places) == 1:
        return "Do you mean this place?"
    if cause in _ASKS:
        return _ASKS[cause]
    return sentence(request.reason) if request.reason else _ASKS[Cause.UNSURE]


def in_trouble(request: Any) -> bool:
    cause = cause_of(request)
    return cause is not None and cause not in _ROUTINE


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
