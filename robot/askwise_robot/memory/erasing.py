"""Erasing a memory, or what some trips taught it. Each function also covers the memories in subfolders."""

import math
import shutil
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from askwise.errors import InputError
from askwise.io.files import PathLike, cannot_write
from askwise_robot.memory.places import Place
from askwise_robot.memory.store import FILE, Store, sole_writer

# What `rollout --memory` keeps in its folder.
SCENES = "scenes"
STEERING = "steering"


def scene_folder(folder: PathLike, scene: str) -> Path:
    """Whatever a scene is called, its folder lies within the other."""
    return Path(folder) / SCENES / (quote(scene, safe="").replace(".", "%2E") or "%")


def memories_in(folder: PathLike) -> list[Path]:
    """The folders at or below this one that hold a memory."""
    return sorted(file.parent for file in Path(folder).rglob(FILE))


def erase_lessons(
    folder: PathLike, trips: Collection[str] | None = None, since: float = -math.inf, until: float = math.inf
) -> int:
    """Erase the orders of some trips, their pictures, and the unnamed places that only they had taught.

    A robot that is running notices before its next recall. The map stays. Returns how many orders were erased.

    Args:
        folder: Holds the memory.
        trips: Their run ids. By default, every trip of the period.
        since: The start of the period in which they ended, in seconds since 1970.
        until: Its end, which is not part of it.
    """
    erased, named = 0, None if trips is None else set(trips)
    for memory in memories_in(folder):
        with closing(Store(memory)) as store:
            orders = store.orders()
            gone = {one.trip for one in orders if since <= one.at < until and (named is None or one.trip in named)}
            in_use = {one.place for one in orders if one.trip not in gone}
            places: dict[int, Place | None] = {}
            for place in store.places():
                if not place.name and place.id not in in_use:
                    places[place.id] = None
                elif place.pictured_by in gone:
                    places[place.id] = replace(place, picture=b"", pictured_by="")
            store.write(places, dict.fromkeys(gone), {})
        erased += len(gone)
    return erased


def erase_memories(folder: PathLike) -> int:
    """Delete every memory in the folder, damaged or not, unless one is in use. Returns how many there were."""
    memories = memories_in(folder)
    if not memories:
        raise InputError(f"{folder}: holds no memory. Check the path.")
    of_rollouts = Path(folder) / SCENES
    with ExitStack() as locks, cannot_write(folder):
        for memory in {*memories, Path(folder)} if of_rollouts.is_dir() else memories:
            locks.callback(sole_writer(memory).release)
        for memory in memories:
            for file in memory.glob(f"{FILE}*"):  # with the journal of a write that was cut short
                file.unlink()
        if any(memory.parent == of_rollouts for memory in memories) and (Path(folder) / STEERING).is_dir():
            shutil.rmtree(Path(folder) / STEERING)
    return len(memories)
