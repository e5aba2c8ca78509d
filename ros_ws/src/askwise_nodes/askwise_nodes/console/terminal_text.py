"""The board's requests, maps and news as lines of text."""

import math
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

from askwise_nodes.console.scene import Floor
from askwise_policies import Pose
from askwise_policies.geometry import compose
from askwise_policies.observation import describe_move

_ROWS, _COLUMNS, _ROW = 12, 30, 0.4  # the map's rows and columns to each side of the robot, and a row's metres
_DIRECTIONS = ("ahead", "left", "behind", "right")


def _relative(scene: dict[str, Any], at: Any) -> Pose:
    x, y, yaw = scene["pose"]
    return Pose(*at).relative_to(Pose(x, y, 0.0, yaw))


def places_in_sight(scene: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By letter, nearest first."""
    seen = [(math.hypot(*_relative(scene, p["at"])[:2]), p) for p in scene["places"] if p["in_sight"]]
    ordered = (place for metres, place in sorted(seen, key=lambda pair: pair[0]) if metres > 0.01)
    return dict(zip(ascii_uppercase, ordered, strict=False))


def request_lines(request: dict[str, Any], others: int) -> list[str]:
    left, scene = "" if request["left"] is None else f", {request['left']:.0f} s left", request["scene"]
    lines = ["", f"{request['robot']} asks at step {request['step'] + 1}{left}. {request['why']}"]
    lines += [f'  "{request["instruction"]}"', f"  So far: {', '.join(request['so_far']) or 'it has not moved'}."]
    for turns, word in enumerate(_DIRECTIONS if scene["views"] else ()):
        view = min(
            scene["views"], key=lambda view: abs(math.remainder(view["heading"] - turns * math.pi / 2, math.tau))
        )
        lines.append(f"  {word.capitalize()}: {view['caption']}")
    for number, candidate in enumerate(request["candidates"], 1):
        caption = f" ({candidate['caption']})" if candidate["caption"] else ""
        mark = "*" if candidate["in_set"] else " "
        lines.append(f"  {number:2} {mark} {candidate['probability']:4.0%}  {candidate['label']}{caption}")
    for known in request["places"]:
        lines.append(f"  place {known['id']}: {known['label']}, {describe_move(_relative(scene, known['at']))}")
    if request["places"]:
        lines.append("  place none: it is none of these")
    if corners := request["patch"]:
        middle = [sum(values) / len(corners) for values in zip(*corners, strict=True)]
        lines.append(f"  The patch is {describe_move(_relative(scene, middle))}. Type patch clear, or patch blocked.")
    pointing = ""
    if request["reach"] != 0:
        places = places_in_sight(scene)
        for letter, place in places.items():
            caption = f" ({place['caption']})" if place["caption"] else ""
            lines.append(f"   {letter}  {describe_move(_relative(scene, place['at']))}{caption}")
        pointing = f", point {'LETTER' if places else 'AHEAD LEFT'} [stop], map"
    more = f" {others} more wait." if others else ""
    return [*lines, f"* could be right. Type a number{pointing}, or x to abort.{more}"]


def map_lines(request: dict[str, Any], floor: Floor | None) -> list[str]:
    """From above, with the robot in the middle, facing up. A character is half as wide as it is high."""
    scene, marks = request["scene"], dict[tuple[int, int], str]()
    robot = Pose(scene["pose"][0], scene["pose"][1], 0.0, scene["pose"][2])

    def mark(place: Pose, sign: str) -> None:
        marks[round(place.x / _ROW), round(2 * place.y / _ROW)] = sign

    def ground(row: int, column: int) -> str:
        spots = (
            Pose((row + a) * _ROW, (column + b) * _ROW / 2) for a in (-0.4, -0.2, 0, 0.2, 0.4) for b in (-0.3, 0.3)
        )
        cell = max(floor.at(*compose(robot, spot)[:2]) for spot in spots) if floor else -1
        return " " if cell < 0 else "." if cell < 50 else "?" if cell == 50 else "#"

    for step in scene["trail"]:
        for (x0, y0), (x1, y1) in pairwise(step["path"]):
            for share in range(21):
                mark(_relative(scene, (x0 + (x1 - x0) * share / 20, y0 + (y1 - y0) * share / 20)), "o")
    for letter, place in places_in_sight(scene).items():
        mark(_relative(scene, place["at"]), letter)
    for number, candidate in enumerate(request["candidates"][:9], 1):
        if candidate["path"]:
            mark(Pose(*candidate["path"][-1]), str(number))
    mark(Pose(), "^")
    rows = (
        "".join(marks.get((row, column)) or ground(row, column) for column in range(_COLUMNS, -_COLUMNS - 1, -1))
        for row in range(_ROWS, -_ROWS - 1, -1)
    )
    drawn = "\n".join(row.rstrip() for row in rows).strip("\n").split("\n")
    return [
        *drawn,
        f"^ the robot, o its trail, # in the way, . floor, ? partly seen. A line or two characters are {_ROW:g} m.",
    ]


def reasoning_lines(explanation: dict[str, Any]) -> list[str]:
    if explanation["result"] is None:
        return [f"The concept model has no result: {explanation['message']}"]
    values = (f"{c['name']} {c['value']:.2g}{' (corrected)' * c['corrected']}" for c in explanation["concepts"])
    return [
        f"Concept model: {explanation['result_of']} is {explanation['result']:.2g}, from {', '.join(values)}",
        f"  expert {explanation['expert']}: {explanation['formula_of']} = {explanation['formula']}",
    ]


def news(robot: dict[str, Any], ending: dict[str, Any] | None) -> dict[str, str]:
    """Lines by a key that stays the same for as long as the line is old news."""
    lines = {"contact": "is in contact."} if robot["state"] != "lost" else {"lost": "has lost contact."}
    if robot["drift"] and robot["drift"]["message"]:
        lines[robot["drift"]["message"]] = robot["drift"]["message"]
    if robot["guarantee"] and robot["guarantee"]["withdrawn"]:
        lines[robot["guarantee"]["statement"]] = robot["guarantee"]["statement"]
    for episode in filter(None, (ending, robot["episode"])):
        run = episode["run_id"]
        lines[f"{run} {episode['instruction']}"] = f'follows "{episode["instruction"]}"'
        for number, step in enumerate(episode["steps"], 1):
            who = f", answered by {step['responder'] or 'an operator'}" if step["asked"] else ""
            lines[f"{run} {number}"] = f"step {number}: {step['action']}{who}"
        if episode["outcome"]:
            lines[f"{run} end"] = f"ended: {episode['message']}."
    for check in robot["health"]:
        if check["level"] == "bad":
            lines[check["name"]] = f"{check['name']}: {check['text']}"
    if lost := robot["lost_trip"]:
        lines[f"{lost['run_id']} lost"] = f'restarted during a trip, which was lost: "{lost["instruction"]}"'
    if robot["paused"]:
        lines["paused"] = f"is paused: {robot['paused'].rstrip('.')}. Type resume to let it go on."
    if ending and (verdict := ending["verdict"]):
        lines[f"{ending['run_id']} {verdict['arrived']}"] = (
            f"{'arrived' if verdict['arrived'] else 'did not arrive'}, says {verdict['responder'] or 'someone'}."
        )
    elif ending and ending["finished"]:
        lines[f"{ending['run_id']} ?"] = "Did it arrive? Type yes or no."
    if ending and (truth := ending["truth"]):
        lines[f"{ending['run_id']} truth"] = f"ended {truth['distance']:.1f} m from the goal, by the simulator."
    return lines
