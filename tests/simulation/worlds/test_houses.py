from itertools import combinations

import numpy as np
import pytest

from askwise_sim import GraphWorld
from askwise_sim.worlds.houses.generate import generate_house, generate_houses, house_world, write_houses
from askwise_sim.worlds.houses.house import House


@pytest.mark.parametrize("style", ["home", "office"])
@pytest.mark.parametrize("index", range(6))
def test_geometry_is_sound(index, style):
    house, building, _, episodes = generate_house("check", index, style=style)
    solids = [*house.walls, *(piece.box for piece in house.furniture)]
    assert not any(a.box.overlaps(b.box) for a, b in combinations(house.rooms, 2))
    assert not any(piece.box.overlaps(solid) for piece in house.furniture for solid in solids if solid != piece.box)
    assert not any(door.box.grown(-0.01).overlaps(solid) for door in house.doors for solid in solids)
    points = np.array(building.positions)[:, :2]
    assert {house.room_at(point) for point in points} == set(range(len(house.rooms)))
    for node, neighbours in enumerate(building.neighbours):
        for point in np.concatenate([np.linspace(points[node], points[other], 25) for other in neighbours]):
            assert not any(solid.grown(0.19).contains(point) for solid in solids)
    assert len({episode.path for episode in episodes}) == 5


def test_the_name_alone_decides_a_house():
    one, again, other = (generate_house(split, 3, routes) for split, routes in (("a", 1), ("a", 4), ("b", 1)))
    assert one.house == again.house and one.episodes == again.episodes[:1]
    assert one.house.rooms != other.house.rooms


def test_written_houses_are_the_same_world(tmp_path):
    houses = generate_houses("check", 2)
    write_houses(houses, tmp_path)
    made, read = (
        house_world(houses),
        GraphWorld.read(tmp_path / "episodes.json", tmp_path / "connectivity", tmp_path / "captions"),
    )
    assert made.episodes == read.episodes
    assert all(made.start(episode).observe() == read.start(episode).observe() for episode in made.episodes)
    assert House.load(tmp_path / "houses/home-check-1.json") == houses[1].house
