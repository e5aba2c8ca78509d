"""From what a robot senses to the candidates that it is offered."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from askwise_policies import STOP, Candidate, Pose, View
from askwise_robot.perception.sensors import Sight

_PICTURE_WIDTH = 320  # pixels, at most; the pictures travel with every request for help
_GLANCE = 3.0  # metres ahead, at which a picture is aimed


# One for each action space: from what the cameras see, the forward one first, to candidates and a panorama.
Proposer = Callable[[Sequence[Sight]], tuple[tuple[Candidate, ...], tuple[View, ...]]]


@dataclass(frozen=True)
class FixedSteps:
    """The four actions of VLN-CE in its order: stop, forward, left, right."""

    forward: float = 0.25
    turn_degrees: float = 15.0

    def __call__(self, sights: Sequence[Sight]) -> tuple[tuple[Candidate, ...], tuple[View, ...]]:
        sight, turn, degrees = sights[0], math.radians(self.turn_degrees), f"{self.turn_degrees:g} degrees"
        return (
            STOP,
            Candidate("forward", f"forward {self.forward:g} m", (Pose(self.forward),), picture=_shrunk(sight.rgb)),
            Candidate("left", f"turn left {degrees}", (Pose(yaw=turn),), picture=picture_towards(sight, turn)),
            Candidate("right", f"turn right {degrees}", (Pose(yaw=-turn),), picture=picture_towards(sight, -turn)),
        ), ()


def picture_towards(sight: Sight, heading: float) -> np.ndarray:
    """The half of the image that is centred on `heading` from the base, or else nearest to it."""
    camera, width = sight.camera, sight.rgb.shape[1]
    spot = np.array([_GLANCE * math.cos(heading), _GLANCE * math.sin(heading), camera.mount[2, 3]])
    right, _, forward = (spot - camera.mount[:3, 3]) @ camera.mount[:3, :3]
    centre = camera.cx + camera.fx * right / max(forward, 1e-6)
    left = round(min(max(centre - 0.25, 0.0), 0.5) * width)
    return _shrunk(sight.rgb[:, left : left + max(1, width // 2)])


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    from PIL import Image

    return np.asarray(Image.fromarray(pixels).reduce(math.ceil(pixels.shape[1] / _PICTURE_WIDTH)))
