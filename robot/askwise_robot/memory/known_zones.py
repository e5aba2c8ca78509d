"""Keep-out zones in the map frame. The driver holds them only in the odometry frame, which drifts and restarts.

A zone that a person has declared clear is not kept: put back after a jump in localisation, it could cover a drop.
"""

import json
import math
from collections.abc import Collection, Mapping

from askwise_policies import Pose
from askwise_policies.geometry import compose

Corners = tuple[tuple[float, float], ...]
_SHIFTED = 0.1  # metres


def _placed(origin: Pose, corners: Corners) -> Corners:
    return tuple(compose(origin, Pose(x, y))[:2] for x, y in corners)


def _apart(one: Corners, other: Corners) -> float:
    return max(map(math.dist, one, other)) if len(one) == len(other) else math.inf


class KnownZones:
    """The zones by id. `saved` is what the method of that name gave."""

    def __init__(self, saved: bytes = b"") -> None:
        content = json.loads(saved) if saved else {}
        self._zones: dict[str, Corners] = {name: tuple((x, y) for x, y in zone) for name, zone in content.items()}
        self._driver = ""
        self._held: dict[str, Corners] = {}  # by the driver, when it last said
        self._sent: dict[str, Corners] = {}
        self.changed = False

    def saved(self) -> bytes:
        """The zones, as the bytes that the constructor takes."""
        return json.dumps(self._zones).encode()

    def outlines(self) -> list[Corners]:
        """The corners of each zone."""
        return list(self._zones.values())

    def reconcile(
        self,
        held: Mapping[str, Corners],
        driver: str,
        odometry: Pose,
        well_placed: bool,
        unconfirmed: Collection[str] = (),
    ) -> dict[str, Corners]:
        """Keep what people have changed, and return the zones that the driver must be given.

        Args:
            held: The driver's keep-out zones, by id, in the odometry frame.
            driver: Its boot id. A zone that a new driver lacks was not removed by anyone.
            odometry: The pose of the odometry frame in the map frame.
            well_placed: The robot's view confirms that pose. Only then is a zone moved, so no jump can uncover it.
            unconfirmed: The ids of the driver's zones that it can no longer place. Nobody has removed those either.
        """
        if driver != self._driver:
            self._driver, self._held, self._sent = driver, {}, {}
        for name in self._held.keys() - held.keys() - set(unconfirmed):
            self._zones.pop(name, None)
            self.changed = True
        for name, corners in held.items():
            before = [one for one in (self._held.get(name), self._sent.get(name)) if one]
            if name not in self._zones or (before and all(_apart(corners, one) > 1e-3 for one in before)):
                self._zones[name] = _placed(odometry, corners)
                self.changed = True
        self._held = dict(held)
        wanted = {name: _placed(Pose().relative_to(odometry), corners) for name, corners in self._zones.items()}
        due = {
            name: corners
            for name, corners in wanted.items()
            if name not in held or (well_placed and _apart(corners, held[name]) > _SHIFTED)
        }
        self._sent |= due
        return due
