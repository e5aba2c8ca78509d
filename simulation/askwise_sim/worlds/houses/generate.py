"""Generating a house with its graph and episodes from a name, and making a world or a data set from many."""

import json
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askwise.errors import InputError
from askwise.io.files import PathLike, write_text
from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.graph.episodes import GraphEpisode
from askwise_sim.worlds.graph.world import GraphWorld
from askwise_sim.worlds.houses.catalogue import STYLES
from askwise_sim.worlds.houses.house import House
from askwise_sim.worlds.houses.instructions import describe_route, nearest_furniture
from askwise_sim.worlds.houses.plan import draw_house
from askwise_sim.worlds.houses.viewpoints import caption_views, lay_graph

SUCCESS_RADIUS = 2.0  # R2R's 3 m would span a room
_HOPS = range(4, 9)


class GeneratedHouse(NamedTuple):
    """A house with its graph of viewpoints, their captions, and its episodes."""

    house: House
    building: Building
    captions: list[list[str]]
    episodes: list[GraphEpisode]


def generate_house(
    split: str, index: int, routes: int = 5, style: str = "home", *, or_fewer: bool = False
) -> GeneratedHouse:
    """Generate the house `<style>-<split>-<index>`. That name seeds it, so different splits share no house."""
    if style not in STYLES:
        raise InputError(f"there is no house style {style!r}. Choose from {', '.join(STYLES)}.")
    if not split.isalnum():
        raise InputError(f"a split's name is letters and digits, such as 'test', not {split!r}.")
    name = f"{style}-{split}-{index}"
    rng = random.Random(name)
    choices: list[list[int]] = []
    while len(choices) < 20:  # a cramped plan, or one with a room cut off, is drawn again
        house = draw_house(name, STYLES[style], rng)
        building = lay_graph(house, rng)
        choices = _possible_routes(house, building)
    if routes > len(choices) and not or_fewer:
        raise InputError(f"house {name} has only {len(choices)} routes. Ask for fewer a house, or more houses.")
    rng.shuffle(choices)
    episodes = []
    for number, path in enumerate(choices[:routes]):
        heading = round(rng.uniform(0, math.tau), 3)
        text = describe_route(house, building, path, heading, rng)
        route, viewpoints = f"{name}-{number}", tuple(building.names[node] for node in path)
        episodes.append(GraphEpisode(f"{route}_0", name, route, text, viewpoints, heading, SUCCESS_RADIUS))
    return GeneratedHouse(house, building, caption_views(house, building), episodes)


def _possible_routes(house: House, building: Building) -> list[list[int]]:
    """Shortest paths that leave their room and end beside a piece of furniture."""
    points = [(x, y) for x, y, _ in building.positions]
    rooms = [house.room_at(point) for point in points]
    if len(set(rooms)) < len(house.rooms):
        return []
    goals = [node for node, point in enumerate(points) if nearest_furniture(house, point, 1.0)]
    pairs = [(start, goal) for goal in goals for start in range(len(points)) if rooms[start] != rooms[goal]]
    paths = (building.shortest_path(*pair) for pair in pairs if 5 < building.distances[pair] < 16)
    return [path for path in paths if len(path) - 1 in _HOPS]


def generate_houses(split: str, count: int, routes: int = 5, style: str = "home") -> list[GeneratedHouse]:
    """Generate the first `count` houses of a split."""
    if count < 1 or routes < 1:
        raise InputError("a world needs at least one house and one route in each.")
    return [generate_house(split, index, routes, style) for index in range(count)]


def house_world(houses: Sequence[GeneratedHouse]) -> GraphWorld:
    """The graph world of these houses."""
    captions = {
        (made.house.name, viewpoint): texts
        for made in houses
        for viewpoint, texts in zip(made.building.names, made.captions, strict=True)
    }
    episodes = [episode for made in houses for episode in made.episodes]
    return GraphWorld(episodes, {made.house.name: made.building for made in houses}, captions)


def write_houses(houses: Sequence[GeneratedHouse], folder: PathLike) -> None:
    """Write episodes.json, connectivity/ and captions/ in R2R's formats, and each house's geometry in houses/."""
    root = Path(folder)
    for house, building, captions, _ in houses:
        house.save(root / "houses" / f"{house.name}.json")
        write_text(
            root / "captions" / f"{house.name}.json", json.dumps(dict(zip(building.names, captions, strict=True)))
        )
        write_text(root / "connectivity" / f"{house.name}_connectivity.json", json.dumps(_connectivity(building)))
    entries = [
        {
            "scan": episode.scene,
            "path_id": episode.route,
            "path": episode.path,
            "heading": episode.heading,
            "instructions": [episode.instruction],
            "success_radius": episode.radius,
        }
        for made in houses
        for episode in made.episodes
    ]
    write_text(root / "episodes.json", json.dumps(entries, indent=1))


def _connectivity(building: Building) -> list[dict[str, Any]]:
    return [
        {
            "image_id": name,
            "pose": [1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z, 0, 0, 0, 1],
            "included": True,
            "unobstructed": [other in building.neighbours[node] for other in range(len(building.names))],
            "visible": np.isin(range(len(building.names)), building.in_sight(node)).tolist(),
            "height": z,
        }
        for node, (name, (x, y, z)) in enumerate(zip(building.names, building.positions, strict=True))
    ]
