"""How live conditions differ from a calibration's, and what each difference costs."""

from typing import Any, Literal, NamedTuple

from askwise.conditions import Conditions

# "all": nothing carries over. "help": nothing that rests on episodes with help does. "remark": all stands, with a word.
Cost = Literal["all", "help", "remark"]

COMPARED: dict[str, Cost] = {
    "action_space": "all",
    "turn_degrees": "all",
    "world": "all",
    "scenes": "all",
    "look": "all",
    "motion": "all",
    "control": "all",
    "looking": "all",
    "clear_start": "all",
    "no_drops": "all",
    "laser_is_enough": "all",
    "teacher": "all",
    "proposals": "all",
    "answers": "help",
    "pointing_range": "help",
    "stuck_asks": "help",
    "pacing_asks": "help",
    "steered": "help",
    "provider": "remark",
    "precision": "remark",
}


class Difference(NamedTuple):
    """One condition that differs: its value `then` and `now`, and what that costs the guarantee."""

    key: str
    cost: Cost
    then: Any
    now: Any


def differences(then: Conditions, live: Conditions) -> list[Difference]:
    """The conditions in which `live` differs from `then`, the calibration's.

    A condition that either side does not know cannot be compared, and becomes an assumption instead.
    """
    return [
        Difference(key, cost, getattr(then, key), getattr(live, key))
        for key, cost in COMPARED.items()
        if getattr(then, key) != getattr(live, key) and _comparable(key, then, live)
    ]


def _comparable(key: str, then: Conditions, live: Conditions) -> bool:
    if key == "pointing_range":  # None is as far as one sees
        return then.answers == live.answers == "place"
    if key == "teacher" and "person" in (then.teacher, live.teacher):  # who may follow either way
        return False
    if key == "stuck_asks" and {then.motion, live.motion} <= {None, "ideal"}:  # ideal motion is never stuck
        return False
    return getattr(then, key) is not None and getattr(live, key) is not None


def sides(found: list[Difference]) -> dict[str, dict[str, Any]]:
    """Both sides of these differences, as the facts of a clause."""
    return {"then": {one.key: one.then for one in found}, "now": {one.key: one.now for one in found}}
