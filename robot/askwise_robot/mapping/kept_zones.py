"""The driver's keep-out zones on the disk, so that no restart lets the robot into one."""

from pathlib import Path

from pydantic import Field

from askwise.errors import InputError
from askwise.io.files import Record, SavedFile
from askwise.journal.privacy import write_private
from askwise_policies.geometry import Pose, displaced
from askwise_robot.mapping.zones import Zone, Zones

_SAME = (0.05, 0.05)  # metres and radians within which odometry has carried on from a saved pose
_RESAVE = (0.02, 0.02)  # the same, beyond which a robot at rest saves its pose again
_AT_REST = (0.002, 0.002)  # the same, between two updates


class SavedZone(Record):
    """One keep-out zone.

    Attributes:
        corners: Of its polygon, as x and y in the odometry frame.
        confirmed: False if it may no longer lie where it was meant to.
    """

    corners: tuple[tuple[float, float], ...]
    confirmed: bool


class SavedZones(SavedFile):
    """The file in which a driver keeps its keep-out zones.

    Attributes:
        format: Names the kind of file.
        version: The version of that format.
        frame: The name of the odometry frame.
        pose: The x, y and yaw at which the robot last stood in that frame.
        zones: By their ids.
    """

    format: str = "askwise.zones"
    version: int = 1
    frame: str = ""
    pose: tuple[float, float, float] = (0.0, 0.0, 0.0)
    zones: dict[str, SavedZone] = Field(default_factory=dict)

    @property
    def stood_at(self) -> Pose:
        """The saved pose."""
        x, y, yaw = self.pose
        return Pose(x, y, yaw=yaw)


class KeptZones:
    """Gives `zones` those of the file at `path`, and keeps that file up to date.

    They come back unconfirmed. They are put in force only if odometry carries on from where the file left it.
    Raises `InputError` if the file cannot be read.

    Attributes:
        fault: Why the file is out of date, or "" if it is not.
    """

    def __init__(self, zones: Zones, path: Path) -> None:
        self.fault = ""
        self._zones = zones
        self._path = path
        self._last_pose: Pose | None = None
        try:
            self._saved = SavedZones.load(path) if path.exists() else SavedZones()
            for name, zone in self._saved.zones.items():
                zones.unconfirmed[name] = Zone.polygon(zone.corners)
        except InputError as error:
            raise InputError(f"{error} To start without its keep-out zones, delete {path}.") from None

    def update(self, frame: str, pose: Pose) -> None:
        """Take odometry's frame and latest pose. Call it a few times a second, and after each change to the zones."""
        if self._last_pose is None and self._carries_on(frame, pose):
            for name, zone in self._saved.zones.items():
                if zone.confirmed and name in self._zones.unconfirmed:
                    self._zones.put(name, self._zones.unconfirmed[name])
        at_rest = not displaced(pose, self._last_pose or pose, *_AT_REST)
        self._last_pose = pose

        zones = self._as_saved()
        moved = at_rest and displaced(pose, self._saved.stood_at, *_RESAVE)
        if zones != self._saved.zones or (zones and moved):
            self._save(SavedZones(frame=frame, pose=(pose.x, pose.y, pose.yaw), zones=zones))
        else:
            self.fault = ""

    def _carries_on(self, frame: str, pose: Pose) -> bool:
        """Odometry that has restarted begins at its origin, wherever the robot is. So that pose shows nothing."""
        same = frame == self._saved.frame and not displaced(pose, self._saved.stood_at, *_SAME)
        return same and displaced(pose, Pose(), *_SAME)

    def _as_saved(self) -> dict[str, SavedZone]:
        drawn = {name: zone for name, zone in self._zones if zone.is_drawn_keep_out} | self._zones.unconfirmed
        return {
            name: SavedZone(corners=zone.corners.tolist(), confirmed=name not in self._zones.unconfirmed)
            for name, zone in drawn.items()
        }

    def _save(self, saved: SavedZones) -> None:
        try:
            write_private(self._path, saved.model_dump_json(indent=1).encode() + b"\n")
            self._saved = saved
            self.fault = ""
        except InputError as error:
            self.fault = str(error)
