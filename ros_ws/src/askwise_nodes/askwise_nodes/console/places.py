"""The places that a robot remembers, as plain JSON."""

import hashlib
import uuid
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from askwise_msgs import msg

from askwise_nodes.console.scene import Scene, points


def describe_places(places: Iterable[msg.KnownPlace]) -> list[dict[str, Any]]:
    """`at` is in the frame of the message that holds the places."""
    return [
        {
            "id": place.id,
            "name": place.name,
            "label": place.label,
            "at": at,
            "orders": list(place.orders),
            "trips": place.trips,
            "picture": f"places/{_digest(place)}" if place.picture else None,
        }
        for place in places
        for at in points([place.position])
    ]


def pictures_of(places: Iterable[msg.KnownPlace]) -> dict[str, bytes]:
    """By the last part of the address that `describe_places` gives."""
    return {_digest(place): bytes(place.picture[0].data) for place in places if place.picture}


def _digest(place: msg.KnownPlace) -> str:
    return hashlib.sha256(place.picture[0].data).hexdigest()[:32]


class Remembered:
    """One MemoryStatus. It can be large, so a page gets its summary, and asks for the rest when `revision` changes."""

    def __init__(self, status: msg.MemoryStatus) -> None:
        self.status = status
        self.revision = uuid.uuid4().hex

    def summary(self) -> dict[str, Any] | None:
        """None if the robot has no memory, and nothing is wrong with that."""
        status = self.status
        if status.state == status.OFF and not status.reason:
            return None
        return {"revision": self.revision, "lasts": status.state == status.READY, "reason": status.reason}

    @cached_property
    def scene(self) -> Scene:
        """The lasting map."""
        state = msg.RunState(observation_id=self.revision, surroundings=self.status.surroundings)
        if self.status.pose:
            state.pose = self.status.pose[0]
        return Scene(state)

    @cached_property
    def pictures(self) -> dict[str, bytes]:
        return pictures_of(self.status.places)

    def describe(self) -> dict[str, Any]:
        scene = self.scene.describe(None) | {"located": bool(self.status.pose)}
        return {"revision": self.revision, "scene": scene, "places": describe_places(self.status.places)}
