"""Scoring a submission: R2R's records of {"instr_id", "trajectory"}, or RxR's of {"instruction_id", "path"}."""

from itertools import pairwise
from typing import Any

from askwise.errors import InputError, warn
from askwise.io.files import PathLike, read_json_records
from askwise.io.text import as_name
from askwise_sim.metrics import mean_metrics
from askwise_sim.worlds.graph.building import Building
from askwise_sim.worlds.graph.world import GraphWorld

_KEYS = (("instr_id", "trajectory"), ("instruction_id", "path"))  # of an episode's name and its way


def score_submission(path: PathLike, world: GraphWorld, allow_missing: bool = False) -> dict[str, float]:
    """A submission's mean metrics.

    Leaving episodes out can flatter a result, so it is an error unless it is allowed.
    """
    episodes = {episode.id: episode for episode in world.episodes}
    scores: dict[str, dict[str, float]] = {}
    foreign = []
    for place, entry in read_json_records(path):
        found = [pair for pair in _KEYS if isinstance(entry, dict) and entry.keys() >= set(pair)]
        if not found:
            raise InputError(
                f"{path}, {place}: each entry needs 'instr_id' and 'trajectory', or RxR's 'instruction_id' and 'path'."
            )
        name_key, way_key = found[0]
        name = as_name(entry[name_key])
        if name in scores:
            raise InputError(f"{path}, {place}: episode {name} appears twice. Keep one trajectory for each.")
        if name not in episodes:
            foreign.append(name)
            continue
        episode = episodes[name]
        building = world.buildings[episode.scene]
        try:
            nodes = _nodes_passed(building, entry[way_key], episode.path[0])
        except InputError as error:
            raise InputError(f"{path}, {place}, episode {name}: {error}") from None
        scores[name] = building.score(nodes, [building.node(stop) for stop in episode.path], episode.radius)
    if not scores and not foreign:
        raise InputError(f"{path}: holds no trajectories.")
    if not scores:
        raise InputError(f"{path}: none of its episodes is in the episode file. Check that both are of one split.")
    if foreign:
        warn(
            f"{len(foreign)} trajectories, such as {foreign[0]}, are not in the episode file and are ignored.",
            "foreign_trajectories",
        )
    if (missing := episodes.keys() - scores.keys()) and not allow_missing:
        raise InputError(
            f"{path}: has no trajectory for {len(missing)} of {len(episodes)} episodes, such as {min(missing)}. "
            "Add them, or pass --allow-missing to score only those present."
        )
    return {"episodes": len(scores), "missing": len(missing), **mean_metrics(list(scores.values()))}


def _nodes_passed(building: Building, trajectory: Any, start: str) -> list[int]:
    """A step is [viewpoint, heading, elevation], a viewpoint, or DUET's list of viewpoints. Turns drop out."""
    steps = trajectory.get("path") if isinstance(trajectory, dict) else trajectory  # DUET's form for SOON and REVERIE
    if not isinstance(steps, list):
        raise InputError("the trajectory must be a list of steps, or an object with such a list as its 'path'.")
    names: list[str] = []
    for number, step in enumerate(steps):
        parts = step if isinstance(step, list) else [step]
        if parts and not isinstance(parts[0], str):  # passing over it would shorten the path
            raise InputError(f"step {number} must be a viewpoint's name, or a list that starts with one.")
        named = all(isinstance(part, str) for part in parts)
        names += map(as_name, parts if named else parts[:1])
    if names[:1] != [start]:
        raise InputError(f"the trajectory must begin at the episode's start, {start}.")
    nodes = [building.node(start)] + [building.node(b) for a, b in pairwise(names) if a != b]
    for a, b in pairwise(nodes):
        if b not in building.neighbours[a]:
            raise InputError(
                f"it jumps from {building.names[a]} to {building.names[b]}, which no edge joins. "
                "List every viewpoint passed."
            )
    return nodes
