"""A policy's steps in generated houses, with the concepts that only the simulator knows for sure."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from askwise.conformal.asking.gate import Gate
from askwise_policies import Candidate, Policy
from askwise_robot.step_cues import StepCues
from askwise_sim.rollout import Driving, run_episodes
from askwise_sim.worlds.graph.episodes import GraphEpisode
from askwise_sim.worlds.houses.generate import GeneratedHouse, house_world
from askwise_sim.worlds.houses.instructions import nearest_furniture
from askwise_sim.worlds.houses.viewpoints import SIGHT, blocked

_AHEAD = math.radians(45)
_NEAR = 3.0  # metres along the graph


def true_concepts(made: GeneratedHouse, episode: GraphEpisode, viewpoint: str, top: Candidate) -> dict[str, bool]:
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


def labelled_steps(houses: Sequence[GeneratedHouse], policy: Policy, gate: Gate | None) -> Iterator[dict[str, Any]]:
    """One row a step. With a `gate`, every other route is run with an oracle's help."""
    world, by_name = house_world(houses), {made.house.name: made for made in houses}
    drivings = [Driving(), Driving("assisted", gate)] if gate else [Driving()]
    for place, driving in enumerate(drivings):
        for run in run_episodes(world, policy, driving, world.episodes[place :: len(drivings)]):
            episode, trip, cues = run.episode, world.start(run.episode), StepCues(run.episode.instruction)
            assert isinstance(episode, GraphEpisode)
            for step in run.steps:  # a run keeps no observations, so it is walked again
                seen, best = trip.observe(), step.decision.best
                concepts = true_concepts(
                    by_name[episode.scene], episode, trip.trajectory()[-1][0], seen.candidates[best]
                )
                row: dict[str, Any] = {"scene": episode.scene, "route": episode.route, "driver": driving.driver}
                row |= {"asked": int(step.asked), "wrong": "no" if best in step.teacher else "yes"}
                row |= {name: int(holds) for name, holds in concepts.items()}
                yield row | cues.at(seen, step.decision.probabilities, step.asked)
                if step.action is not None and not seen.candidates[step.action].stop:
                    trip.execute(seen.candidates[step.action], step.action)
