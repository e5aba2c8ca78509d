"""Which way of looking round suits the camera."""

import math

from askwise.conditions import Looking
from askwise_nodes.doctor.findings import Finding
from askwise_robot.perception.turn_check import BLUR, STAMP_ERROR, TurnCheck


def way_of_looking(chosen: Looking, check: TurnCheck, turn_rate: float, width: float, gap: float) -> Finding:
    """`width` is the radians that a picture spans, and `gap` the most seconds between two pictures."""
    late, blur = check.stamp_error(), check.blur(turn_rate)
    faults = []
    if gap * turn_rate > width / 2:
        faults.append(f"its pictures are up to {gap:.2f} s apart, which is too few for a turn at {turn_rate:g} rad/s")
    if late is not None and abs(late) > STAMP_ERROR + 0.005:
        faults.append(f"its stamps are {abs(late):.2f} s {'later' if late > 0 else 'earlier'} than its pictures")
    if blur is not None and blur > BLUR:
        faults.append(f"its pictures would blur by {math.degrees(blur):.1f} degrees at max_turn_rate")
    if faults and chosen == "turning":
        return Finding("PROBLEM", "looking", f"{', and '.join(faults)}. Set the perceiver's looking to stops")
    if faults:
        return Finding("ok", "looking", f"it stops for each view, as it should, since {', and '.join(faults)}")
    if late is None or blur is None:
        does = "looks while it turns" if chosen == "turning" else "stops for each view"
        how = "Turn the robot by hand for two seconds as the doctor listens"
        return Finding("note", "looking", f"it {does}. Its stamps and its blur in a turn are not checked. {how}")
    sound = "its pictures stay sharp in a turn, and their stamps match odometry"
    if chosen == "turning":
        return Finding("ok", "looking", f"it looks while it turns, since {sound}")
    return Finding("note", "looking", f"{sound}. Set the perceiver's looking to turning, which is quicker")
