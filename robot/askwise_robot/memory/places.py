"""Places, and the orders that have ended at them. Positions are in the lasting frame."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from askwise_policies import Pose


class Spot(NamedTuple):
    """Where something is. In a graph world the viewpoint says it exactly."""

    position: Pose
    viewpoint: str = ""


@dataclass(frozen=True)
class Place:
    """Where a trip has ended. People are shown it once it has a name, or an order that teaches."""

    id: int
    spot: Spot
    name: str = ""
    picture: bytes = b""  # JPEG
    pictured_by: str = ""  # the trip


@dataclass(frozen=True)
class Order:
    """What one trip was told, and where it stopped."""

    trip: str
    at: float  # seconds since 1970
    text: str
    place: int
    chosen: bool  # a person chose that end
    verdict: bool | None = None  # the latest word on whether it was the right one
    vector: np.ndarray | None = field(default=None, compare=False)  # from the sentence encoder

    @property
    def teaches(self) -> bool:
        """Whether it was confirmed, or a person chose its end and nobody has said No."""
        return self.chosen if self.verdict is None else self.verdict

    @property
    def refuted(self) -> bool:
        """Whether the latest verdict was No."""
        return self.verdict is False
