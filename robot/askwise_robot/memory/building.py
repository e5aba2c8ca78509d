"""All that a robot remembers of one building."""

import math
import struct
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise.io.files import PathLike
from askwise.io.limits import MAX_METRES
from askwise_policies import Pose
from askwise_robot.memory.known_floor import KnownFloor
from askwise_robot.memory.known_graph import KnownGraph
from askwise_robot.memory.known_zones import KnownZones
from askwise_robot.memory.places import Order, Place, Spot
from askwise_robot.memory.recall import Recall, Recalled
from askwise_robot.memory.sentences import Encoder
from askwise_robot.memory.store import Store, sole_writer
from askwise_robot.memory.words import names_a_place, words_of

MAX_NAME = 200  # characters
SAME_PLACE = 0.5  # metres; less than a wall with a robot's clearance on both sides
_MAPS = ("graph", "floor", "zones")
_UNJUDGED = 1000  # trips that ended unasked, and on which a verdict may still come


class KnownPlace(NamedTuple):
    """A place as people are shown it."""

    place: Place
    orders: list[str]  # that teach it, newest first, each wording once
    trips: int

    @property
    def label(self) -> str:
        """Its name, or else its latest order."""
        return self.place.name or next(iter(self.orders), "")


class Memory:
    """The lasting map of a building, its places, and the orders that have ended at them.

    Each change is on the disk when its method returns, unless `fault` says why not. It is then written with the next.

    Args:
        folder: Where it is kept. A second `Memory` on it is refused until this one is closed. With None, nothing is
            kept.
        encoder: A `SentenceEncoder`. Without one, recall matches words.
        read_only: Work on a copy, and keep no change. A robot may be using the folder meanwhile.
    """

    def __init__(self, folder: PathLike | None = None, encoder: Encoder | None = None, read_only: bool = False) -> None:
        self.folder = folder
        self.encoder = encoder
        self.fault = ""
        self.changes = 0  # rises whenever what people are shown may have changed
        self.mismatched = self._mismatch_written = False
        self._places: dict[int, Place] = {}
        self._orders: dict[str, Order] = {}
        self._unwritten_places: dict[int, Place | None] = {}
        self._unwritten_orders: dict[str, Order | None] = {}
        self._unwritten_facts: dict[str, bytes] = {}
        self._lock = None if folder is None or read_only else sole_writer(folder)
        try:
            self._store = Store(folder)
            if read_only:
                with closing(self._store) as kept:
                    self._store = kept.copy()
            self._load_maps()
            self._load()
        except BaseException:
            self._release()
            raise

    # Learning.

    def learn(self, trip: str, text: str, end: Spot | int, chosen: bool, picture: bytes = b"") -> None:
        """A trip has stopped at a spot, or at a known place. It teaches if a person chose that, or confirms it."""
        self.refresh()
        if names_a_place(words_of(text)) and (isinstance(end, Spot) or end in self._places):
            place = self._place_at(end) if isinstance(end, Spot) else self._places[end]
            if picture and not place.picture:
                place = replace(place, picture=picture, pictured_by=trip)
            self._add_order(trip, text, place, chosen)
            unjudged = [one for one in self._orders.values() if not one.chosen and one.verdict is None]
            if len(unjudged) > 2 * _UNJUDGED:
                self._drop(unjudged[:-_UNJUDGED])
        self.save()

    def verdict(self, trip: str, arrived: bool) -> bool:
        """Confirm a trip's lesson or take it back, however late. False if the trip left none."""
        self.refresh()
        if trip not in self._orders:
            return False
        order = replace(self._orders[trip], verdict=arrived)
        self._put_order(order)
        self._recall.note(order)
        self.save()
        return True

    def recall(self, text: str) -> Recalled:
        """The places that an order may mean, and the doubt in the likeliest."""
        self.refresh()
        return self._recall.recall(text, self._near)

    # Places.

    def places(self) -> list[KnownPlace]:
        """Those that have a name, or an order that teaches."""
        self.refresh()
        taught = defaultdict(list)
        for order in reversed(self._orders.values()):
            if order.teaches:
                taught[order.place].append(order.text)
        standing = self._recall.places()
        return [
            KnownPlace(place, list(dict.fromkeys(taught[place.id])), len(taught[place.id]))
            for place in self._places.values()
            if place.name or place.id in standing
        ]

    def place(self, number: int) -> Place:
        """The place with that id. Raises `InputError` if there is none."""
        if number not in self._places:
            raise InputError(f"the robot remembers no place {number}.")
        return self._places[number]

    def add_places(self, places: Iterable[tuple[Spot, str, Sequence[str]]]) -> None:
        """Teach places, each with a name and orders. What a known place already has is not taught again."""
        checked = [(self._checked(spot), _checked_name(name), orders) for spot, name, orders in places]
        known = {(order.place, order.text) for order in self._orders.values() if order.teaches}
        for spot, name, orders in checked:
            place = self._place_at(spot, name)
            place = replace(place, name=name or place.name)
            self._put_place(place)
            for text in orders:
                if (place.id, text) not in known:
                    known.add((place.id, text))
                    self._add_order(f"imported-{uuid.uuid4()}", text, place, chosen=True)
        self._edited()

    def name(self, number: int, name: str) -> None:
        """A name is recalled as an order is. An empty one removes it."""
        self._put_place(replace(self._current(number), name=_checked_name(name)))
        self._edited()

    def move(self, number: int, position: Pose) -> None:
        """In a graph world, to the nearest viewpoint. Its picture no longer shows it, and goes."""
        place = self._current(number)
        spot = self._checked(Spot(position))
        if self.graph:
            spot = self.graph.spot(position)
        self._put_place(replace(place, spot=spot, picture=b"", pictured_by=""))
        self._edited()

    def merge(self, number: int, into: int) -> None:
        """The first place's orders go to the second. So does its name, as an order if the second has one."""
        place, kept = self._current(number), self._current(into)
        if number == into:
            raise InputError("a place cannot be merged into itself. Choose another.")
        for order in [one for one in self._orders.values() if one.place == number and one.teaches]:
            self._put_order(replace(order, place=into))
        if place.name and kept.name:
            self._add_order(f"merged-{uuid.uuid4()}", place.name, kept, chosen=True)
        self._put_place(replace(kept, name=kept.name or place.name))
        self.forget(number)

    def forget(self, number: int) -> None:
        """Delete a place, with its picture and its orders."""
        self._put_place(replace(self._current(number), name=""))
        self._drop([order for order in self._orders.values() if order.place == number])
        self._edited()

    def erase(self) -> None:
        """Every place, order and map."""
        self.refresh()
        self._places = {number: replace(place, name="") for number, place in self._places.items()}
        self._drop(list(self._orders.values()))
        self.graph, self.floor, self.zones = KnownGraph(), KnownFloor(), KnownZones()
        self.mismatched = False
        self._unwritten_facts |= dict.fromkeys(_MAPS, b"")
        self._edited()

    # Keeping.

    def save(self) -> None:
        """Write what has changed, as one transaction. A failure is kept in `fault`."""
        facts = self._unwritten_facts
        for name in _MAPS:
            if (layer := getattr(self, name)).changed:
                facts[name] = zlib.compress(layer.saved(), 1)
                layer.changed = False
        if self.mismatched != self._mismatch_written:
            facts["mismatched"], self._mismatch_written = b"1" * self.mismatched, self.mismatched
        if not (facts or self._unwritten_places or self._unwritten_orders):
            return
        self.changes += 1
        try:
            self._store.write(self._unwritten_places, self._unwritten_orders, facts)
        except InputError as error:
            self.fault = str(error)
        else:
            self.fault = ""
            self._unwritten_places, self._unwritten_orders, self._unwritten_facts = {}, {}, {}

    def refresh(self) -> None:
        """Notice what `erase_lessons` has erased from another process."""
        try:
            if self._store.revision() != self._revision:
                self.save()
                self._load()
        except InputError as error:
            self.fault = str(error)

    def close(self) -> None:
        """Save, and let another program write to the folder."""
        self.save()
        self._store.close()
        self._release()

    def _release(self) -> None:
        if self._lock:
            self._lock.release()

    def _load_maps(self) -> None:
        facts = self._store.facts()
        try:
            graph, floor, zones = (facts.get(name, b"") and zlib.decompress(facts[name]) for name in _MAPS)
            self.graph, self.floor, self.zones = KnownGraph(graph), KnownFloor(floor), KnownZones(zones)
        except (zlib.error, struct.error, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{self._store.path}: its map is damaged ({error}). Restore it, or start afresh with "
                "`askwise memory erase`."
            ) from None
        self.mismatched = self._mismatch_written = bool(facts.get("mismatched"))

    def _load(self) -> None:
        self._revision = self._store.revision()
        facts = self._store.facts()
        self._places = {place.id: place for place in self._store.places()}
        self._orders = {order.trip: order for order in self._store.orders()}
        self._last_id = int(facts.get("last_place", b"0"))
        self._unwritten_places, self._unwritten_orders, self._unwritten_facts = {}, {}, {}
        if self.encoder:
            stale = facts.get("encoder") != self.encoder.fingerprint.encode()
            for order in [one for one in self._orders.values() if stale or one.vector is None]:
                self._put_order(replace(order, vector=self.encoder.encode(order.text)))
            if stale:
                self._unwritten_facts["encoder"] = self.encoder.fingerprint.encode()
        self._index()
        self.save()

    def _index(self) -> None:
        names = [Order(f"name-{one.id}", 0.0, one.name, one.id, True) for one in self._places.values() if one.name]
        self._recall = Recall([*self._orders.values(), *names], self.encoder)
        self.changes += 1

    def _edited(self) -> None:
        """What a person asks for is either kept, or they are told."""
        self._index()
        self.save()
        if self.fault:
            raise InputError(f"{self.fault} The change holds until a restart.")

    def _near(self, numbers: Sequence[int]) -> np.ndarray:
        return (self.graph or self.floor).near([self._places[number].spot for number in numbers])

    def _current(self, number: int) -> Place:
        self.refresh()
        return self.place(number)

    def _checked(self, spot: Spot) -> Spot:
        if not all(abs(value) <= MAX_METRES for value in spot.position):
            raise InputError("a place's position must be finite, and in metres.")
        return spot

    def _place_at(self, spot: Spot, name: str = "") -> Place:
        """The known one, unless it has another name, or else a new one."""

        def apart(place: Place) -> float:
            if spot.viewpoint and place.spot.viewpoint:
                return 0.0 if spot.viewpoint == place.spot.viewpoint else math.inf
            return math.dist(spot.position[:3], place.spot.position[:3])

        same = [
            one for one in self._places.values() if apart(one) < SAME_PLACE and (not name or one.name in ("", name))
        ]
        if same:
            return min(same, key=apart)
        self._last_id += 1
        self._unwritten_facts["last_place"] = str(self._last_id).encode()
        return Place(self._last_id, spot)

    def _add_order(self, trip: str, text: str, place: Place, chosen: bool) -> None:
        order = Order(
            trip, time.time(), text, place.id, chosen, vector=self.encoder.encode(text) if self.encoder else None
        )
        self._put_place(place)
        self._put_order(order)
        self._recall.note(order)

    def _put_place(self, place: Place) -> None:
        self._places[place.id] = self._unwritten_places[place.id] = place

    def _put_order(self, order: Order) -> None:
        self._orders[order.trip] = self._unwritten_orders[order.trip] = order

    def _drop(self, orders: Sequence[Order]) -> None:
        """With the places that then have neither an order nor a name."""
        for order in orders:
            del self._orders[order.trip]
            self._unwritten_orders[order.trip] = None
        in_use = {order.place for order in self._orders.values()}
        for place in [one for one in self._places.values() if not one.name and one.id not in in_use]:
            del self._places[place.id]
            self._unwritten_places[place.id] = None
        self._index()


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"a place's name is at most {MAX_NAME} printable characters.")
    return name
