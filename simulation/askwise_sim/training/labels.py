"""What a picture shows, worked out from the house's geometry. Only the vision network's training reads these."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from askwise_robot.perception.panorama import FIELD
from askwise_sim.worlds.houses.catalogue import COLOURS, PIECES, ROOMS
from askwise_sim.worlds.houses.house import House
from askwise_sim.worlds.houses.viewpoints import blocked

_THINGS = (*PIECES, *COLOURS, "door")
_ROOM_WORDS = tuple(kind.split()[0] for kind in ROOMS)
# The labels, in order: things in sight, things nearby, the room behind a door, and the room that the robot is in.
_NEARBY, _BEYOND, _HERE, COUNT = accumulate((len(_THINGS), len(_THINGS), len(ROOMS), len(ROOMS)))
DIRECTION_WORDS = (*_THINGS, *[""] * len(_THINGS), *_ROOM_WORDS, *[""] * len(ROOMS))
STOP_WORDS = (*[""] * len(_THINGS), *_THINGS, *[""] * len(ROOMS), *_ROOM_WORDS)
_SIGHT, _NEAR, _INTO_ROOM = 6.0, 1.5, 4.5  # metres


def label_directions(house: House, places: Sequence[Sequence[float]], headings: np.ndarray) -> np.ndarray:
    """Whether the picture from each place and heading shows each label. The shape is (places, headings, labels)."""
    boxes = np.array([thing.box for thing in house.furniture] + [door.box for door in house.doors])
    centres, kinds = (boxes[:, :2] + boxes[:, 2:]) / 2, list(ROOMS)
    words = np.zeros((len(boxes), len(_THINGS)), bool)
    words[len(house.furniture) :, -1] = True
    for row, piece in zip(words, house.furniture, strict=False):
        row[[_THINGS.index(piece.kind), _THINGS.index(piece.colour)]] = True
    labels = np.zeros((len(places), len(headings), COUNT), bool)
    for shown, (x, y, *_) in zip(labels, places, strict=True):
        here, room = np.array([x, y]), house.room_at((x, y))
        gaps = np.hypot(*(here.clip(boxes[:, :2], boxes[:, 2:]) - here).T)
        in_sight = (gaps < _SIGHT) & ~blocked(np.broadcast_to(here, centres.shape), centres, house.walls)
        bearings = np.arctan2(*(centres - here).T[::-1])
        framed = (np.abs((bearings - headings[:, None] + math.pi) % math.tau - math.pi) < FIELD / 2) & in_sight
        shown[:, :_NEARBY], shown[:, _NEARBY:_BEYOND] = framed @ words, (framed & (gaps < _NEAR)) @ words
        for thing, door in enumerate(house.doors, len(house.furniture)):
            if room in door.rooms and gaps[thing] < _INTO_ROOM:
                shown[:, _BEYOND + kinds.index(house.rooms[sum(door.rooms) - room].kind)] |= framed[:, thing]
        shown[:, _HERE + kinds.index(house.rooms[room].kind)] = True
    return labels
