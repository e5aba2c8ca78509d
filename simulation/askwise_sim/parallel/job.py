"""A rollout job, in a form that any process can open.

Padding changes the last bits of a batch's logits. So the world cuts all the episodes into batches once, and work is
only ever shared out, or repeated, as whole batches.
"""

import gc
import hashlib
import json
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from askwise.conditions import Conditions
from askwise.errors import InputError
from askwise_policies import Policy
from askwise_sim.parallel.resume import Entry, Identity, make_entry
from askwise_sim.rollout import Driving, check_action_space, run_episodes
from askwise_sim.world import Episode
from askwise_sim.worlds.spec import WorldSpec

_HEAD = 1 << 20  # of a data file, bytes that are hashed with its size


@dataclass(frozen=True)
class Job:
    """What to roll out. It can be pickled and sent to a worker.

    Args:
        load: Loads the description of the world, and the policy.
        driving: Who chooses the actions.
        limit: If given, only this many routes are run. The oracle's seed picks them.
        batch_size: How many episodes may be under way at once.
        device: The device that was asked for.
    """

    load: Callable[[], tuple[WorldSpec, Policy]]
    driving: Driving
    limit: int | None = None
    batch_size: int = 64
    device: str = "auto"


class Plan(NamedTuple):
    """A job's batches, and what is known of its episodes before any has run."""

    identity: Identity
    batches: list[range]  # the positions of each batch's episodes
    conditions: Conditions
    provider: str
    routes: list[str]  # of each episode
    scenes: list[str]


class OpenJob:
    """A job whose world and policy are loaded."""

    def __init__(self, job: Job) -> None:
        spec, self._policy = job.load()
        self._world = world = spec.open()
        self._driving = driving = job.driving
        self._episodes = episodes = world.usable(chosen_episodes(list(world.episodes), job.limit, driving.oracle.seed))
        if repeats := [name for name, count in Counter(e.id for e in episodes).items() if count > 1]:
            raise InputError(f"episode {repeats[0]} is listed twice. Give every episode its own name.")
        check_action_space(world, self._policy)
        self._policy.check_instructions([episode.instruction for episode in episodes])
        conditions = driving.conditions(world, self._policy)
        edges = accumulate(map(len, world.batches(episodes, job.batch_size if self._policy.forks else 1)), initial=0)
        batches = [range(*ends) for ends in pairwise(edges)]
        gate = driving.gate
        identity: Identity = {
            "world": world_digest(spec, conditions.look),
            "episodes": _digest([(e.id, e.scene, e.route, e.instruction) for e in episodes]),
            "policy": _digest(self._policy.fingerprint),
            "driver": driving.driver,
            "ask rule": _digest(gate and gate.driving_rule().model_dump(mode="json")),
            "operator": _digest([driving.oracle.error_rate, driving.oracle.error_rate and driving.oracle.seed]),
            "kind of answer": _digest([conditions.answers, conditions.pointing_range]),
            "step limit": driving.max_steps or world.max_steps,
            "pacing": conditions.pacing_asks or 0,
            "batch size": job.batch_size,
            "device": job.device,
            "provider": self._policy.provider,  # which `auto` may choose differently on another machine
        }
        routes, scenes = [e.route for e in episodes], [e.scene for e in episodes]
        self.plan = Plan(identity, batches, conditions, self._policy.provider, routes, scenes)
        gc.freeze()  # or the garbage collector would scan the libraries and the world again and again

    def run(self, identity: Identity, positions: range) -> list[Entry]:
        """Run the episodes at these positions. Raises `InputError` if this process's job has another `identity`."""
        if differing := [key for key, value in identity.items() if self.plan.identity[key] != value]:
            raise InputError(f"two workers disagree on the {differing[0]}. Give every machine the same files.")
        episodes, conditions = self._episodes[positions.start : positions.stop], self.plan.conditions
        runs = run_episodes(self._world, self._policy, self._driving, episodes, len(episodes))
        return [
            make_entry(run, conditions, identity, position, len(self._episodes))
            for position, run in zip(positions, runs, strict=True)
        ]

    def close(self) -> None:
        """Close the world."""
        gc.unfreeze()
        self._world.close()


def chosen_episodes(episodes: list[Episode], limit: int | None, seed: int) -> list[Episode]:
    """The episodes of `limit` random routes, or all of them if there is no limit."""
    if not episodes:
        raise InputError("there are no episodes to run.")
    if limit:
        routes = sorted({episode.route for episode in episodes})
        kept = set(random.Random(seed).sample(routes, min(limit, len(routes))))
        return [episode for episode in episodes if episode.route in kept]
    return episodes


def world_digest(spec: WorldSpec, look: str | None) -> str:
    """Names a world by content, since paths differ between machines. The episodes name Habitat's scenes."""
    settings = vars(spec) | {"habitat_python": bool(spec.habitat_python), "scenes": bool(spec.scenes)}
    settings |= {"habitat_gpu": spec.habitat_gpu >= 0, "furniture": look}
    return _digest({name: _contents(value) if isinstance(value, Path) else value for name, value in settings.items()})


def _contents(path: Path) -> Any:
    if path.is_dir():
        return {child.name: _contents(child) for child in path.glob("*.json") if child.is_file()}
    if not path.is_file():
        return None
    try:
        with path.open("rb") as stream:
            return path.stat().st_size, hashlib.sha256(stream.read(_HEAD)).hexdigest()
    except OSError:  # then the world did not need it
        return None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
