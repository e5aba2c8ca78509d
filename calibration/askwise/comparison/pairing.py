"""The episodes that all policies ran, and the routes or buildings by which their figures are paired."""

from collections.abc import Mapping

import numpy as np

from askwise.errors import Cautions, InputError
from askwise.rollouts.data import Rollouts
from askwise.rollouts.names import EpisodeName

ByPolicy = Mapping[str, Rollouts]
Key = tuple[str | None, str]
_ALIKE = ("driver", "max_steps", "action_space", "world", "scenes", "motion", "answers")


def episode_key(name: EpisodeName) -> Key:
    """What identifies an episode across the policies' files."""
    return name.scene, name.episode


def on_shared_episodes(rollouts: ByPolicy, cautions: Cautions) -> dict[str, Rollouts]:
    """Each policy's rollouts of the episodes that all ran, in the first one's order."""
    routes: dict[Key, tuple[str, str | None]] = {}
    for policy, each in rollouts.items():
        for name in each.names:
            other, route = routes.setdefault(episode_key(name), (policy, name.route))
            if route != name.route:
                raise InputError(
                    f"episode {name.episode} is on route {route} for {other} and on {name.route} for {policy}. "
                    "Run every policy on the same episodes."
                )
    shared = set.intersection(*(set(map(episode_key, each.names)) for each in rollouts.values()))
    if not shared:
        raise InputError("no episode is in all the files, by its scene and name. Run every policy on the same ones.")
    if len(shared) < len(routes):
        cautions.add(
            f"{len(routes) - len(shared)} of {len(routes)} episodes were not run by every policy, and are left out.",
            "unshared_episodes",
        )
    for key in _ALIKE:
        if len({getattr(each.conditions, key) for each in rollouts.values()} - {None}) > 1:
            cautions.add(f"the rollouts differ in {key}, so more than the policies is compared.", "mixed_conditions")
    places = {key: place for place, key in enumerate(routes) if key in shared}
    return {policy: _in_order(each, places) for policy, each in rollouts.items()}


def _in_order(rollouts: Rollouts, places: Mapping[Key, int]) -> Rollouts:
    wanted = np.array([places.get(episode_key(name), -1) for name in rollouts.names])
    return rollouts.take(wanted.argsort(kind="stable")[(wanted < 0).sum() :])


def group_of(name: EpisodeName, by_scene: bool) -> object:
    """What is independent: the episode's building, or its route. One that names no route is a route of its own."""
    if by_scene:
        return name.scene
    return episode_key(name) if name.route is None else name.route


def numbered_groups(rollouts: ByPolicy, by_scene: bool) -> tuple[dict[str, np.ndarray], int]:
    """For each policy the group of each episode, numbered from 0 alike for all, and how many groups there are."""
    numbers: dict[object, int] = {}
    groups = {
        policy: np.array([numbers.setdefault(group_of(name, by_scene), len(numbers)) for name in each.names])
        for policy, each in rollouts.items()
    }
    return groups, len(numbers)


def select_groups(rollouts: ByPolicy, chosen: set[object], by_scene: bool, inside: bool = True) -> dict[str, Rollouts]:
    """Each policy's episodes in these groups, or with `inside` false in the others."""
    return {
        policy: each.select(np.array([(group_of(name, by_scene) in chosen) == inside for name in each.names]))
        for policy, each in rollouts.items()
    }
