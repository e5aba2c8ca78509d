"""Everything for which a person is called. The page and the webhook both read this one list."""

from collections.abc import Iterator
from typing import Any, NamedTuple

_FAULTS = {
    "driver": "cannot drive",
    "stop": "is held by its emergency stop",
    "sensor": "has a sensor that does not work",
    "zones": "stays where it is until someone confirms its keep-out zones",
    "localisation": "does not know where it is in its building",
    "disk": "cannot keep its records, or soon will not",
    "battery": "has a low battery",
}
_OWN_DOING = ("cancelled", "aborted")


class Call(NamedTuple):
    """A chat service reads `text` as markup, so it holds our words and a ROS name alone. People's are in `details`."""

    event: str
    key: str  # stays the same for as long as the matter lasts
    robot: str
    text: str
    urgent: bool  # otherwise the webhook first gives whoever has the page open some time
    details: dict[str, Any]
    waited: float | None = None  # seconds, where the robot itself has timed it


def calls(state: dict[str, Any]) -> list[Call]:
    """From a board's snapshot."""
    found = [_waiting(request) for request in state["requests"]]
    for robot in state["robots"]:
        found += _of_robot(robot)
    found += filter(None, map(_of_ending, state["endings"]))
    if not state["robots"]:
        found.append(Call("absent", "absent", "", "No robot is in contact with the console.", False, {}))
    return found


def _call(event: str, key: str, robot: str, text: str, urgent: bool, **details: Any) -> Call:
    subject = "The robot" if robot == "/" else robot
    return Call(event, f"{event} {robot} {key}", robot, f"{subject} {text}.", urgent, details)


def _waiting(request: dict[str, Any]) -> Call:
    details = {name: request[name] for name in ("run_id", "instruction", "reason")}
    text = f"has waited {request['waited']:.0f} s for help"
    return _call("waiting", request["id"], request["robot"], text, False, **details)._replace(waited=request["waited"])


def _of_robot(robot: dict[str, Any]) -> Iterator[Call]:
    name, run_id = robot["name"], robot["run_id"]
    if robot["state"] == "lost":
        text = "lost contact during a trip" if run_id else "is out of contact"
        yield _call("lost", run_id, name, text, bool(run_id), run_id=run_id)
        return
    if robot["state"] == "paused":
        text = "is paused, and waits for someone to resume it"
        yield _call("paused", run_id, name, text, False, run_id=run_id, reason=robot["paused"])
    if robot["inactive"]:
        yield _call("inactive", "", name, "is inactive, and takes no trips", False)
    if lost := robot["lost_trip"]:
        text = "restarted during a trip, which was lost. It stands still"
        yield _call("trip_lost", lost["run_id"], name, text, True, **lost)
    for check in robot["health"]:
        if check["level"] == "bad":
            yield _call(check["topic"], check["name"], name, _FAULTS[check["topic"]], False, reason=check["cause"])
    if step := robot["clock_step"]:
        text = f"had its clock set back by {step['seconds']:.0f} s, so its history may be out of order"
        yield _call("clock", str(step["at"]), name, text, True)
    if (drift := robot["drift"]) and drift["alarm"]:
        text = "has raised a drift alarm" + (", and now asks at every step" if drift["ask_always"] else "")
        yield _call("drift", "", name, text, True, reason=drift["message"])


def _of_ending(ending: dict[str, Any]) -> Call | None:
    if not ending["fresh"] or ending["outcome"] in _OWN_DOING:
        return None
    name, run_id, verdict = ending["robot"], ending["run_id"], ending["verdict"]
    details = {key: ending[key] for key in ("run_id", "instruction", "outcome")} | {"reason": ending["message"]}
    if not ending["finished"]:
        return _call("failed", run_id, name, f"failed a trip: {ending['outcome'].replace('_', ' ')}", True, **details)
    if verdict and not verdict["arrived"]:
        return _call("failed", run_id, name, "failed a trip: it did not arrive", True, **details)
    if not verdict and ending["asks_verdict"]:
        return _call("ended", run_id, name, "has ended a trip, and asks whether it arrived", False, **details)
    return None
