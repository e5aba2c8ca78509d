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
        """The x and y of its middle."""
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def size(self) -> Point:
        """Its extent along x and along y."""
        return self.x1 - self.x0, self.y1 - self.y0

    def grown(self, margin: float) -> "Box":
        """The box with a margin added on every side."""
        return Box(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def overlaps(self, other: "Box") -> bool:
        """Whether the two boxes share any area."""
        return self.x0 < other.x1 and other.x0 < self.x1 and self.y0 < other.y1 and other.y0 < self.y1

    def contains(self, point: Point) -> bool:
        """Whether a point lies in it or on its edge."""
        return self.x0 <= point[0] <= self.x1 and self.y0 <= point[1] <= self.y1


class Room(Record):
    """A room, with its kind and the colour of its walls."""

    kind: str
    box: Box  # to the middle of its walls
    wall_colour: str


class Door(Record):
    """An opening between two rooms."""

    rooms: tuple[int, int]
    box: Box  # the opening, as thick as the wall


class Furniture(Record):
    """A piece of furniture, with the index of its room."""

    kind: str
    colour: str
    room: int
    box: Box
    height: float
    yaw: float  # where its front faces, anticlockwise from east


class House(SavedFile):
    """The geometry of one generated house, as its file stores it."""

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
        """The index of the room that holds a point."""
        return next(index for index, room in enumerate(self.rooms) if room.box.contains(point))
