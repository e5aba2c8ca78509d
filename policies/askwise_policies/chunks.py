"""Several moves as one candidate, as models such as NaVILA and StreamVLN emit them."""

import math
import re

from askwise.errors import InputError
from askwise_policies.geometry import Pose, compose
from askwise_policies.observation import STOP, Candidate

_MOVE = re.compile(r"(?:(?:move|go|turn) )?(forward|left|right) (?:by )?(\d*\.?\d+) ?([a-z°]+)")
_METRES = {"cm": 0.01, "centimeters": 0.01, "centimetres": 0.01, "m": 1.0, "meters": 1.0, "metres": 1.0}
_DEGREES = ("°", "deg", "degree", "degrees")
_LONGEST, _WIDEST = 10.0, 180.0  # metres in a chunk, and degrees in a turn


def chunk(text: str) -> Candidate:
    """Make one candidate of several moves that are written in words.

    Args:
        text: "stop", or moves with commas between them, such as "turn left 30 degrees, forward 75 cm".

    Raises:
        InputError: For any other text, so that a model's stray words never become a motion.

    Example:
        >>> chunk("forward 25 cm, forward 50 cm").path[-1]
        Pose(x=0.75, y=0.0, z=0.0, yaw=0.0)
    """
    label = " ".join(text.lower().split()).removesuffix(".")
    if label == "stop":
        return STOP
    path, length = [Pose()], 0.0
    for part in re.split(r",? then |, | and ", label):
        move = _MOVE.fullmatch(part)
        if not move or move[3] not in (_METRES if move[1] == "forward" else _DEGREES):
            raise InputError(f"{part!r:.80} is no move. Write it like 'forward 75 cm' or 'turn left 30 degrees'.")
        if move[1] == "forward":
            step = Pose(size := float(move[2]) * _METRES[move[3]])
            length += size
        else:
            step = Pose(yaw=math.radians(size := float(move[2])) * (1 if move[1] == "left" else -1))
        if not 0 < size <= _WIDEST or length > _LONGEST:
            raise InputError(
                f"{label!r:.80}: each move must be above zero, a turn at most {_WIDEST:g} degrees, and the whole "
                f"at most {_LONGEST:g} m."
            )
        path.append(compose(path[-1], step))
    return Candidate(label, label, tuple(path[1:]))
