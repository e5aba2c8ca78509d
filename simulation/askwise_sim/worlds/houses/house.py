"""A house's geometry, complete enough to render. Metres; x east, y north, z up, the floor at z = 0."""

from typing import NamedTuple

from askwise.io.files import Record, SavedFile

Point = tuple[float, float]


class Box(NamedTuple):
    """A footprint along the axes."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def centre(self) -> Point:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def size(self) -> Point:
        return self.x1 - self.x0, self.y1 - self.y0

    def grown(self, margin: float) -> "Box":
        return Box(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def overlaps(self, other: "Box") -> bool:
        return self.x0 < other.x1 and other.x0 < self.x1 and self.y0 < other.y1 and other.y0 < self.y1

    def contains(self, point: Point) -> bool:
        return self.x0 <= point[0] <= self.x1 and self.y0 <= point[1] <= self.y1


class Room(Record):
    kind: str
    box: Box  # to the middle of its walls
    wall_colour: str


class Door(Record):
    rooms: tuple[int, int]
    box: Box  # the opening, as thick as the wall


class Furniture(Record):
    kind: str
    colour: str
    room: int
    box: Box
    height: float
    yaw: float  # where its front faces, anticlockwise from east


class House(SavedFile):
    format: str = "askwise.house"
    version: int = 1
    name: str
    wall_height: float = 2.6
    door_height: float = 2.1
    rooms: tuple[Room, ...]
    doors: tuple[Door, ...]
    walls: tuple[Box, ...]
    furniture: tuple[Furniture, ...]

    def room_at(self, point: Point) -> int:
        return next(index for index, room in enumerate(self.rooms) if room.box.contains(point))
