"""What a policy sees at one step."""

import math

from askwise_client.observation import STOP as STOP
from askwise_client.observation import Candidate as Candidate
from askwise_client.observation import Observation as Observation
from askwise_client.observation import View as View
from askwise_policies.geometry import Pose


def describe_move(move: Pose) -> str:
    """Return a label for a person that says where `move` leads.

    Example:
        >>> describe_move(Pose(1.5, 1.5, 0.5))
        '2.1 m ahead left, going up'
    """
    sectors = ("ahead", "ahead left", "left", "back left", "back", "back right", "right", "ahead right")
    direction = sectors[round(math.atan2(move.y, move.x) / (math.pi / 4)) % 8]
    slope = ", going up" if move.z > 0.3 else ", going down" if move.z < -0.3 else ""
    return f"{math.hypot(move.x, move.y):.1f} m {direction}{slope}"
