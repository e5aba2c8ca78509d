"""The concepts of a step in a generated house, which only the simulator knows for sure."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from askwise_policies import Candidate
from askwise_sim.world import Episode, Trip
from askwise_sim.worlds.graph.episodes import GraphEpisode
from askwise_sim.worlds.houses.generate import GeneratedHouse
from askwise_sim.worlds.houses.instructions import nearest_furniture
from askwise_sim.worlds.houses.viewpoints import SIGHT, blocked

_AHEAD = math.radians(45)
_NEAR = 3.0  # metres along the graph


def true_concepts(made: GeneratedHouse, episode: GraphEpisode, viewpoint: str, top: Candidate) -> dict[str, bool]:
    """The true concepts of the step at `viewpoint`, where the policy's best candidate is `top`."""
    house, building = made.house, made.building
    node, goal = building.node(viewpoint), building.node(episode.path[-1])
    here, end = ((building.positions[place][0], building.positions[place][1]) for place in (node, goal))
    room, landmark, ahead = house.room_at(here), nearest_furniture(house, end, 1.5), False
    if landmark and not top.stop:
        there = landmark.box.centre
        turn = math.atan2(there[0] - here[0], there[1] - here[1]) - building.heading(node, building.node(top.id))
        in_view = abs(math.remainder(turn, math.tau)) < _AHEAD and math.dist(here, there) < SIGHT
        ahead = in_view and not blocked(np.array([here]), np.array([there]), house.walls)[0]
    beyond = [house.rooms[sum(door.rooms) - room].kind for door in house.doors if room in door.rooms]
    return {
        "landmark_ahead": ahead,
        "exits_alike": len(set(beyond)) < len(beyond),
        "near_goal": building.distances[node, goal] < _NEAR,
        "at_goal": node == goal,
        "off_route": viewpoint not in episode.path,
    }


def house_labels(houses: Sequence[GeneratedHouse]) -> Callable[[Episode, Trip, Candidate], dict[str, bool]]:
    """A function that gives the true concepts of any step in these houses."""
    by_name = {made.house.name: made for made in houses}

    def labels(episode: Episode, trip: Trip, top: Candidate) -> dict[str, bool]:
        assert isinstance(episode, GraphEpisode)
        return true_concepts(by_name[episode.scene], episode, trip.trajectory()[-1][0], top)

    return labels
