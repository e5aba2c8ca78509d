"""The console's demo of memory: one generated house, whose robot starts each trip from its dock."""

import json
import math
from pathlib import Path
from typing import Any

from askwise.io.files import write_text
from askwise_sim.worlds.houses.catalogue import HALLWAY
from askwise_sim.worlds.houses.generate import GeneratedHouse, generate_house
from askwise_sim.worlds.houses.sightlines import in_sight

_TARGET = 0.9
_MOTION_TIME = 0.8  # seconds


def _dock(made: GeneratedHouse, room: str) -> str:
    """The furthest viewpoint that has that room's door in sight, so that a visitor can tell where to point."""
    house, building = made.house, made.building
    centre = next(one.box.centre for one in house.rooms if one.kind == room)
    shown = [
        (math.dist(position[:2], centre), name)
        for name, position in zip(building.names, building.positions, strict=True)
        if any(mark.name == f"to the {room}" for mark in in_sight(house, position))
    ]
    return max(shown)[1]


def one_house(style: str, folder: Path, audit_share: float, target_success: float) -> dict[str, dict[str, Any]]:
    """The parameters of the simulator and the navigator. It also writes the page's suggestions."""
    made = generate_house("test", 0, 1, style)
    kinds = [room.kind for room in made.house.rooms if room.kind != HALLWAY]
    room = "kitchen" if "kitchen" in kinds else min(kinds, key=kinds.count)
    suggestions = (f"Go to the {room}.", f"Head over to the {room}, please.")
    write_text(folder / "goals.jsonl", "".join(json.dumps({"instruction": text}) + "\n" for text in suggestions))
    return {
        "simulator": {
            "houses": 1,
            "routes": 1,
            "style": style,
            "pictures": True,
            "dock": _dock(made, room),
            "motion_time": _MOTION_TIME,
        },
        "navigator": {
            "memory": True,
            "target_success": target_success or _TARGET,
            "journal": folder / "journal",
            "audit_share": audit_share,
            "help_timeout": 0,
        },
    }
