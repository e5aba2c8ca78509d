"""Why a robot cannot get from an episode's start to its goal."""

import numpy as np

from askwise_sim.worlds.habitat.episodes import HabitatEpisode
from askwise_sim.worlds.habitat.process import HabitatProcess

SNAP = 1.0  # metres within which a point must have walkable floor
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
_AROUND = np.concatenate([r * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES]) for r in (0.75, 1.5)])


def on_floor(sim: HabitatProcess, points: np.ndarray) -> np.ndarray:
    """The navigable places of those points that have one near."""
    snapped = sim.snap(points)
    return np.asarray(snapped[np.linalg.norm(snapped - points, axis=1) < SNAP])  # false for NaN


def why_unwalkable(sim: HabitatProcess, episode: HabitatEpisode) -> str:
    """Why the goal cannot be reached, or "" if it can. `sim` must have the episode's scene loaded."""
    given = {"start": np.array([episode.start]), "goal": np.array([episode.goal, *episode.other_goals])}
    ends = {name: on_floor(sim, points) for name, points in given.items()}
    if lacking := [name for name, places in ends.items() if not len(places)]:
        return f"no floor lies within {SNAP:g} m of its {' or its '.join(lacking)}"
    if np.isfinite(sim.distances(ends["start"], ends["goal"])).any():
        return ""
    for name, other in (("goal", "start"), ("start", "goal")):
        near = on_floor(sim, given[name][0] + _AROUND)
        if len(near) and np.isfinite(sim.distances(near, ends[other])).any():
            return (
                f"the floor nearest its {name} is cut off, as under or on furniture, "
                f"though floor beside that is joined to its {other}"
            )
    return "its start and its goal lie on floors that are not joined"
