"""Places to and from a plain file."""

from pathlib import Path

from pydantic import Field, model_validator

from askwise.errors import InputError
from askwise.io.files import PathLike, Record, SavedFile, is_json, validate
from askwise.io.limits import MAX_METRES
from askwise.io.tables import read_table
from askwise_policies import Pose
from askwise_robot.memory.building import MAX_NAME, Memory
from askwise_robot.memory.places import Place, Spot

_Metres = Field(0.0, ge=-MAX_METRES, le=MAX_METRES)


class ListedPlace(Record):
    """`x`, `y` and `z` are metres in the map frame. In a graph world, the `viewpoint` says it exactly."""

    name: str = Field("", max_length=MAX_NAME)
    x: float = Field(ge=-MAX_METRES, le=MAX_METRES)
    y: float = Field(ge=-MAX_METRES, le=MAX_METRES)
    z: float = _Metres
    viewpoint: str = ""
    orders: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_words(self) -> "ListedPlace":
        if not any(text.strip() for text in (self.name, *self.orders)):
            raise ValueError("a place needs a name or an order, or nothing could recall it.")
        return self

    @classmethod
    def of(cls, place: Place, orders: list[str]) -> "ListedPlace":
        x, y, z = (round(value, 3) for value in place.spot.position[:3])
        return cls(name=place.name, x=x, y=y, z=z, viewpoint=place.spot.viewpoint, orders=tuple(orders[::-1]))


class PlacesFile(SavedFile):
    """The places of one building, without their pictures."""

    format: str = "askwise.places"
    version: int = 1
    places: tuple[ListedPlace, ...]


def export_places(memory: Memory, path: PathLike) -> int:
    """Write a memory's places to a JSON file, and return how many there are."""
    if Path(path).suffix.lower() != ".json":
        raise InputError(f"{path}: places are written as JSON, so give a name that ends in .json.")
    places = tuple(ListedPlace.of(known.place, known.orders) for known in memory.places())
    PlacesFile(places=places).save(path)
    return len(places)


def read_places(path: PathLike) -> tuple[ListedPlace, ...]:
    """An exported file, or a table with the columns x and y, and any of name, order, z and viewpoint."""
    if is_json(path):
        return PlacesFile.load(path).places
    table = read_table(path, ("x", "y"), ("name", "order"))
    columns: dict[str, list[object]] = {axis: table.numbers(axis).tolist() for axis in "xy"}
    if table.has("z"):
        columns["z"] = table.numbers("z", blank=0.0).tolist()
    columns |= {key: [*table.as_typed(key)] for key in ("name", "viewpoint") if table.has(key)}
    if table.has("order"):
        columns["orders"] = [[order] if order else [] for order in table.as_typed("order")]
    rows = ({key: cells[row] for key, cells in columns.items()} for row in range(len(table)))
    return tuple(validate(ListedPlace, content, f"{path}, {table.place(row)}") for row, content in enumerate(rows))


def import_places(memory: Memory, places: tuple[ListedPlace, ...]) -> None:
    """Add places to a memory. Importing the same ones again changes nothing."""
    memory.add_places((Spot(Pose(one.x, one.y, one.z), one.viewpoint), one.name, one.orders) for one in places)
