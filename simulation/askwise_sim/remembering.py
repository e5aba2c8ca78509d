"""Steered episodes one after another, by a robot that remembers each scene."""

import uuid
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from askwise.errors import InputError, warn
from askwise.io.files import PathLike
from askwise.monitoring.steering.controller import Steering
from askwise_policies import Policy
from askwise_robot.memory.building import Memory
from askwise_robot.memory.erasing import STEERING, scene_folder
from askwise_robot.memory.no_policy import NoPolicy
from askwise_robot.memory.sentences import Encoder
from askwise_robot.memory.store import private_folder, sole_writer
from askwise_robot.memory.trip_memory import TripMemory, recall_cut_off
from askwise_robot.trip.codes import Outcome
from askwise_sim.rollout import Driving, Run, run_episodes
from askwise_sim.world import Episode, World

_OPEN = 64  # memories at a time, since each holds files open


class SceneMemories:
    """One memory for each scene, in the subfolders of one folder. Close it to let another program write there.

    Args:
        folder: Where they are kept. With None, nothing is kept.
        encoder: A `SentenceEncoder`. Without one, recall matches words.
    """

    def __init__(self, folder: PathLike | None, encoder: Encoder | None = None) -> None:
        self._folder = None if folder is None else Path(folder)
        self._encoder = encoder
        self._lock = None if folder is None else sole_writer(folder)
        self._open: OrderedDict[str, Memory] = OrderedDict()

    @property
    def journal(self) -> Path | None:
        """The folder for steering's account."""
        return self._folder and private_folder(self._folder / STEERING)

    def of(self, scene: str) -> Memory:
        """The memory of a `scene`. It is opened, or begun, on first use."""
        if scene not in self._open:
            folder = self._folder and scene_folder(self._folder, scene)
            self._open[scene] = Memory(folder, self._encoder)
            if self._folder and len(self._open) > _OPEN:
                self._open.popitem(last=False)[1].close()
        self._open.move_to_end(scene)
        return self._open[scene]

    def close(self) -> None:
        """Close every memory, and release the folder."""
        while self._open:
            self._open.popitem()[1].close()
        if self._lock:
            self._lock.release()


def run_with_memory(
    world: World,
    policy: Policy | None,
    steering: Steering,
    memories: SceneMemories,
    driving: Driving | None = None,
    episodes: Sequence[Episode] | None = None,
) -> Iterator[Run]:
    """Run episodes in their order, each with all that the earlier ones in its scene have taught.

    Each verdict that steering wants is true, and comes at once. Memory gets those verdicts, and no others.

    Args:
        world: One whose trips have a lasting map: a graph world, or Habitat.
        policy: Drives where memory does not. With None, the operator does.
        steering: Sets the doubt at which the policy and recall ask.
        memories: What the robot remembers, which the episodes add to.
        driving: Gives the operator and the limits. Steering's gate takes the place of its own.
        episodes: By default, all of the world's.
    """
    driving, policy = driving or Driving(), policy or NoPolicy()
    warned: set[str] = set()
    for episode in world.episodes if episodes is None else episodes:
        trip, memory = f"{episode.id} {uuid.uuid4().hex}", memories.of(episode.scene)
        cut_off = recall_cut_off(steering)
        gate = steering.begin(trip, recalls=cut_off > 0)
        helped = replace(
            driving, driver="assisted", gate=steering.careful_gate if isinstance(policy, NoPolicy) else gate
        )
        (run,) = run_episodes(world, policy, helped, [episode], memory=TripMemory(memory, trip, cut_off))
        if steering.end(trip, run.asks, failed=run.outcome not in (Outcome.STOPPED, Outcome.WORLD_ENDED)):
            steering.verdict(trip, bool(run.metrics["arrived"]))
            memory.verdict(trip, bool(run.metrics["arrived"]))
            run = replace(run, verdicts=1)
        if memory.fault:
            raise InputError(memory.fault)
        if memory.mismatched and episode.scene not in warned:
            warned.add(episode.scene)
            warn(f"scene {episode.scene} no longer matches its memory, which is not used.", "memory_mismatch")
        yield run
