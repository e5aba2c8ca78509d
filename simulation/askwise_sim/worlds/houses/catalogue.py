"""The kinds of building, room and furniture, and the words that people use for them."""

from typing import NamedTuple

HALLWAY = "hallway"
COLOURS = ("red", "blue", "green", "yellow", "white", "brown")
WALL_COLOURS = ("cream", "grey", "pink", "teal", "orange")


class Piece(NamedTuple):
    """A kind of furniture: its size in metres, where it stands, and the words for it."""

    width: float
    depth: float
    height: float
    against_wall: bool
    names: tuple[str, ...]


PIECES = {
    "bed": Piece(1.4, 1.9, 0.6, True, ("bed",)),
    "couch": Piece(1.9, 0.9, 0.8, True, ("couch", "sofa")),
    "armchair": Piece(0.9, 0.9, 0.8, True, ("armchair", "armchair", "chair")),
    "chair": Piece(0.5, 0.5, 0.8, True, ("chair",)),
    "stool": Piece(0.45, 0.45, 0.4, True, ("stool",)),
    "table": Piece(1.1, 1.0, 0.7, False, ("table",)),
    "desk": Piece(1.4, 0.7, 0.7, True, ("desk", "desk", "table")),
    "cabinet": Piece(1.2, 0.6, 0.8, True, ("cabinet", "cupboard")),
    "shelf": Piece(1.2, 0.35, 1.4, True, ("shelf", "bookshelf")),
    "lamp": Piece(0.5, 0.5, 1.6, True, ("lamp",)),
    "cactus": Piece(0.5, 0.5, 0.6, True, ("cactus", "plant")),
}


class RoomKind(NamedTuple):
    """A kind of room: the furniture that it always and sometimes has, and the words for it."""

    always: tuple[str, ...]
    sometimes: tuple[str, ...]
    names: tuple[str, ...]


ROOMS = {
    HALLWAY: RoomKind((), ("cactus", "lamp", "shelf"), ("hallway", "hall", "corridor")),
    "bedroom": RoomKind(("bed",), ("cabinet", "lamp", "chair", "shelf"), ("bedroom",)),
    "lounge": RoomKind(("couch",), ("armchair", "lamp", "cactus", "table"), ("lounge", "living room")),
    "kitchen": RoomKind(("cabinet", "cabinet"), ("stool", "stool", "table"), ("kitchen",)),
    "dining room": RoomKind(("table", "chair"), ("chair", "cabinet", "cactus"), ("dining room",)),
    "study": RoomKind(("desk",), ("chair", "shelf", "lamp", "cactus"), ("study", "office")),
    "library": RoomKind(("shelf", "shelf"), ("armchair", "lamp", "shelf"), ("library",)),
    "storeroom": RoomKind(("shelf",), ("cabinet", "stool"), ("storeroom", "storage room")),
}


class Style(NamedTuple):
    """A kind of building: the ranges of its size in metres, and how its rooms are laid out."""

    width: tuple[float, float]
    depth: tuple[float, float]
    hallway: float  # probability of one through the middle
    spare_doors: float  # probability of a door between neighbours that are already connected
    rooms: tuple[str, ...]  # dealt out in turn, so repeats make a kind common


STYLES = {
    "home": Style(
        (12, 19), (9.5, 14), 0.65, 0.35,
        ("bedroom", "bedroom", "lounge", "kitchen", "dining room", "study", "library", "storeroom"),
    ),
    # Rows of rooms that look alike: a real shift for a policy trained on homes.
    "office": Style((20, 28), (10, 15), 1.0, 0.7, ("study", "study", "study", "study", "storeroom")),
}  # fmt: skip
