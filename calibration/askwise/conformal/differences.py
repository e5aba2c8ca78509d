"""How a run differs from the calibration's runs, and what each difference costs."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from askwise.conditions import ORIGINAL_LOOK, Conditions

# "all": nothing carries over. "help": nothing that rests on runs with help does. "remark": all stands, with a word.
Cost = Literal["all", "help", "remark"]


class Compared(NamedTuple):
    key: str
    cost: Cost
    words: Callable[[Any], str]  # completes "calibrated ..." and "run ..."


def _either(yes: str, no: str) -> Callable[[Any], str]:
    return lambda on: yes.format(on) if on else no


_MOTION = {"ideal": "with ideal motion", "robot": "with the robot's own control"}
_ANSWERS = {"step": "with answers that pick one step", "place": "with answers that point at a place"}
_TEACHER = {
    "shortest": "with a teacher that takes the shortest way",
    "reference": "with a teacher that follows the reference route",
    "person": "with a person as the teacher",
}
COMPARED = (
    Compared("action_space", "all", "on {} actions".format),
    Compared("turn_degrees", "all", "with turns of {:g} degrees".format),
    Compared("world", "all", "in the {} world".format),
    Compared("scenes", "all", "in {}".format),
    Compared("look", "all", "in scenes with the look '{}'".format),
    Compared("motion", "all", _MOTION.__getitem__),
    Compared("teacher", "all", _TEACHER.__getitem__),
    Compared("answers", "help", _ANSWERS.__getitem__),
    Compared("pointing_range", "help", _either("with places up to {:g} m away", "with places as far as one sees")),
    Compared("stuck_asks", "help", _either("with asks when stuck", "without asks when stuck")),
    Compared("pacing_asks", "help", _either("with pacing asks set to {}", "without pacing asks")),
    Compared("steered", "help", _either("with a rule that outcomes steer", "with a fixed rule")),
    Compared("provider", "remark", "on {}".format),
    Compared("precision", "remark", "in {} arithmetic".format),
)
_SETTING = ("world", "scenes", "look", "motion")


class Difference(NamedTuple):
    key: str
    cost: Cost
    then: str
    now: str


def differences(then: Conditions, live: Conditions) -> list[Difference]:
    """`then` is a file's. What either side does not know cannot be compared, and is left to the statement."""
    # A person answers only in the field, and a journal of version 1 did not say what moved the robot there.
    in_the_field = then.teacher == "person" or (then.driver == "assisted" and then.operator_error is None)
    skipped = {"motion", "stuck_asks"} if in_the_field and then.motion is None else set()
    then, found = then.as_recorded(), []
    if "person" in (then.teacher, live.teacher):  # who may follow either way
        skipped.add("teacher")
    if "robot" not in (then.motion, live.motion):  # ideal motion is never stuck
        skipped.add("stuck_asks")
    if then.world is None and then.look is None and then.action_space in ("waypoints", "vln-ce"):
        then |= Conditions(look=ORIGINAL_LOOK)
    if then.world is None and then.action_space in ("graph", "waypoints", "vln-ce"):  # version 1 had one teacher
        then = Conditions(teacher="shortest") | then
    for key, cost, words in COMPARED:
        old, new = getattr(then, key), getattr(live, key)
        both_point = key == "pointing_range" and then.answers == live.answers == "place"
        if key not in skipped and old != new and (both_point or (key != "pointing_range" and None not in (old, new))):
            found.append(Difference(key, cost, words(old), words(new)))
    return found


def setting(conditions: Conditions) -> str:
    """Where runs were made, as far as they say."""
    known = ((words, getattr(conditions, key)) for key, _, words in COMPARED if key in _SETTING)
    return ", ".join(words(value) for words, value in known if value is not None)


def in_words(found: list[Difference], verb: str = "calibrated") -> str:
    return f"{verb} {', '.join(one.then for one in found)} and run {', '.join(one.now for one in found)}"
