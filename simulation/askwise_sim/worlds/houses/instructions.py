"""Directions for a route, as loose as a person's: details are left out, and things have several names."""

import math
import random
from collections.abc import Sequence
from itertools import pairwise

from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.houses.catalogue import HALLWAY, PIECES, ROOMS
from askwise_sim.worlds.houses.house import Furniture, House, Point


def nearest_furniture(house: House, point: Point, within: float) -> Furniture | None:
    """The nearest piece in the room of `point`, if any is `within` that many metres."""
    room = house.room_at(point)
    near = [p for p in house.furniture if p.room == room and p.box.grown(within).contains(point)]
    return min(near, key=lambda piece: math.dist(piece.box.centre, point), default=None)


def _side(turn: float) -> str:
    """`turn` is clockwise, as headings are."""
    turn = math.remainder(turn, math.tau)
    return "straight" if abs(turn) < 0.6 else "around" if abs(turn) > 2.4 else "right" if turn > 0 else "left"


def describe_route(house: House, building: Building, path: Sequence[int], heading: float, rng: random.Random) -> str:
    """Write directions for a route. Every statement in them is true, and any ambiguity comes from what is left out."""
    points = [(building.positions[node][0], building.positions[node][1]) for node in path]
    rooms = [house.room_at(point) for point in points]

    def room_name(room: int) -> str:
        return rng.choice(ROOMS[house.rooms[room].kind].names)

    def piece_name(piece: Furniture) -> str:
        colour = f"{piece.colour} " if rng.random() < 0.7 else ""
        return colour + rng.choice(PIECES[piece.kind].names)

    goal = nearest_furniture(house, points[-1], 1.5)
    clauses: list[str] = []
    mentioned = [goal]
    for hop, (start, end) in enumerate(pairwise(path)):
        bearing = building.heading(start, end)
        side, heading = _side(bearing - heading), bearing
        walk = rng.choice(("go", "walk", "head"))
        just_turned = bool(clauses) and clauses[-1].endswith(("left", "right", "around"))
        if side != "straight" and rng.random() < (0.6 if just_turned else 0.85):
            clauses.append("turn around" if side == "around" else rng.choice(("turn ", "go ", "take a ")) + side)
        elif side == "straight" and (hop == 0 or rooms[hop] != rooms[hop - 1]) and rng.random() < 0.6:
            clauses.append(f"{walk} {rng.choice(('straight', 'forward', 'ahead'))}")
        if rooms[hop] != rooms[hop + 1]:
            here, there = room_name(rooms[hop]), room_name(rooms[hop + 1])
            ways = (f"enter the {there}", f"{walk} into the {there}", f"take the door to the {there}")
            clauses.append(rng.choice((*ways, *ways, f"leave the {here}", f"{walk} through the door")))
        elif (piece := nearest_furniture(house, points[hop + 1], 1.0)) not in (None, *mentioned) and rng.random() < 0.6:
            assert piece
            mentioned.append(piece)
            clauses.append(rng.choice(("pass the ", f"{walk} past the ", f"{walk} by the ")) + piece_name(piece))
        elif house.rooms[rooms[hop]].kind == HALLWAY and rooms[hop - 1] != rooms[hop] and rng.random() < 0.5:
            clauses.append(f"{walk} down the {room_name(rooms[hop])}")
    stop, by = rng.choice(("stop", "wait")), rng.choice(("by", "next to", "near", "at"))
    where = f" in the {room_name(rooms[-1])}" if goal is None or rng.random() < 0.35 else ""
    clauses.append(f"{stop}{f' {by} the {piece_name(goal)}' if goal else ''}{where}")
    sentences = []
    while clauses:
        count = rng.choice((1, 2, 2))
        sentences.append(rng.choice((" and ", ", then ")).join(clauses[:count]).capitalize() + ".")
        clauses = clauses[count:]
    return " ".join(sentences)
