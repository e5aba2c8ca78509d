"""One small configuration for each shipped world, from which its flags and ROS parameters are made.

A world's own code is imported only when it is opened, so that `askwise --help` stays quick.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from askwise.errors import InputError

if TYPE_CHECKING:
    from askwise_sim.world import World


class WorldConfig(ABC):
    """The options of one kind of world, as the fields of a frozen dataclass.

    Register a subclass in the entry point group `askwise.worlds`. `--world NAME` then makes one, with each
    `--world-option KEY=VALUE` converted to the type of its field, and with `--split` if it has a field of that name.

    Attributes:
        title: The heading of a shipped world's flags in `--help`.
        chosen_by: The option that selects a shipped world.
    """

    title: ClassVar[str] = ""
    chosen_by: ClassVar[str] = ""

    @abstractmethod
    def open(self) -> "World":
        """Open the world. Raises `InputError` if the options do not fit together."""


def option(default: Any, meaning: str, **form: Any) -> Any:
    """A field with its help. `form` may give the `min` and `max` of a number, and a `metavar`."""
    return field(default=default, metadata={"help": meaning, **form})


@dataclass(frozen=True)
class _Routed(WorldConfig):
    _: KW_ONLY
    teacher: Literal["shortest", "reference"] | None = option(
        None, "Which way the teacher takes. By default it is the shortest, unless many reference routes are detours."
    )


@dataclass(frozen=True)
class HousesConfig(_Routed):
    """Generated houses, as graphs of viewpoints with captions."""

    title: ClassVar[str] = "Generated houses"
    chosen_by: ClassVar[str] = "houses"
    houses: int = option(0, "Run in this many generated houses.", min=0)
    split: str = option("test", "Any name. It seeds the houses or episodes, and two names never give the same ones.")
    routes: int = option(5, "Routes in each generated house.", min=1)
    style: str = option("home", "The kind of generated house: home or office.")

    def open(self) -> "World":
        from askwise.conditions import Conditions
        from askwise_sim.worlds.houses.generate import generate_houses, house_world

        if self.houses < 1:
            raise InputError("generated houses need their number. Give --houses N.")
        world = house_world(generate_houses(self.split, self.houses, self.routes, self.style))
        world.wanted_teacher = self.teacher
        world.described |= Conditions(scenes=f"generated {self.style}s")
        return world


@dataclass(frozen=True, kw_only=True)
class _FromFile(_Routed):
    episodes: Path | None = option(None, "Run the episodes of this R2R, REVERIE or VLN-CE file.")


@dataclass(frozen=True, kw_only=True)
class GraphConfig(_FromFile):
    """The episodes of a file, on Matterport's connectivity graphs or others in their format."""

    title: ClassVar[str] = "Graphs of real buildings"
    chosen_by: ClassVar[str] = "graphs"
    graphs: Path | None = option(None, "The folder of <scan>_connectivity.json files.")
    captions: Path | None = option(None, "A folder of <scan>.json files with a caption for each view.")
    features: Path | None = option(None, "A file with a feature vector for each view: .tsv, .hdf5 or .npz.")
    feature_size: int | None = option(
        None, "Keep only this many of each view's features, where class logits follow them.", min=1
    )

    def open(self) -> "World":
        from askwise_sim.worlds.graph.world import GraphWorld

        if not (self.episodes and self.graphs):
            raise InputError("choose one world: --houses N, or --episodes FILE with --graphs DIR, or --gym ID.")
        if self.feature_size and not self.features:
            raise InputError("--feature-size cuts the vectors of --features. Give that too.")
        world = GraphWorld.read(self.episodes, self.graphs, self.captions, self.features, self.feature_size)
        world.wanted_teacher = self.teacher
        return world


@dataclass(frozen=True, kw_only=True)
class HabitatConfig(_FromFile, HousesConfig):
    """Generated houses, or the episodes of a file in their scenes, rendered by Habitat."""

    title: ClassVar[str] = "Habitat, with --houses or --episodes"
    chosen_by: ClassVar[str] = "habitat_python"
    habitat_python: Path | None = option(None, "Run in Habitat. This is the Python that has habitat-sim.")
    scenes: Path | None = option(None, "The folder in which each episode's scene_id is found.")
    action_space: Literal["waypoints", "vln-ce"] | None = option(
        None, "The kind of candidates. By default they are waypoints, unless the policy takes VLN-CE's actions."
    )
    turn_degrees: float = option(15.0, "The VLN-CE turn, in degrees.")
    habitat_gpu: int = option(-1, "The CUDA device that renders, or -1 for none.", min=-1)
    furniture: Path | None = option(
        None, "Furnish generated houses with these glTF models, each named after its kind.", metavar="DIR"
    )
    motion: Literal["ideal", "robot"] = option(
        "ideal", "ideal slides to each place. robot runs the robot's own perception, control and recovery."
    )

    def open(self) -> "World":
        from askwise.conditions import Conditions
        from askwise_sim.worlds.habitat.driven import DrivenWorld
        from askwise_sim.worlds.habitat.episodes import house_episodes, read_episodes
        from askwise_sim.worlds.habitat.scenes import HouseScenes, SceneFolder
        from askwise_sim.worlds.habitat.world import HabitatWorld
        from askwise_sim.worlds.houses.generate import generate_houses
        from askwise_sim.worlds.houses.models import FurnitureModels

        if self.habitat_python is None:
            raise InputError("Habitat runs under a Python of its own. Give --habitat-python.")
        if self.furniture and not self.houses:
            raise InputError("--furniture is for generated houses in Habitat. Give --houses N and --habitat-python.")
        kind = DrivenWorld if self.motion == "robot" else HabitatWorld
        settings = (self.habitat_python, self.action_space or "waypoints", self.turn_degrees, self.habitat_gpu)
        if self.houses and not (self.episodes or self.scenes):
            models = FurnitureModels(self.furniture) if self.furniture else None
            made = generate_houses(self.split, self.houses, self.routes, self.style)
            scenes = HouseScenes([one.house for one in made], models)
            world = kind([episode for one in made for episode in house_episodes(one)], scenes, *settings)
            world.described |= Conditions(scenes=f"generated {self.style}s", look=scenes.look)
        elif self.episodes and self.scenes and not self.houses:
            episodes = read_episodes(self.episodes)
            world = kind(episodes, SceneFolder(self.scenes, [one.scene_file for one in episodes]), *settings)
        else:
            raise InputError("choose one world in Habitat: --houses N, or --episodes FILE with --scenes DIR.")
        world.wanted_teacher = self.teacher
        return world


@dataclass(frozen=True, kw_only=True)
class GymConfig(WorldConfig):
    """A Gymnasium environment with discrete actions."""

    title: ClassVar[str] = "Gymnasium"
    chosen_by: ClassVar[str] = "gym"
    gym: str | None = option(None, "Run in this environment, as ID or MODULE:ID.", metavar="ID")
    seeds: int = option(0, "Run this many episodes. --split seeds them.", min=0, max=10**7)
    gym_success: Literal["info", "reward", "termination", "survival"] = option(
        "info",
        "What counts as success. info: info['is_success'] is true. reward: the episode terminates with a reward. "
        "termination: it terminates. survival: it does not.",
    )
    split: str = "test"

    def open(self) -> "World":
        from askwise_sim.worlds.gym.world import GymWorld, split_seeds

        if not (self.gym and self.seeds):
            raise InputError("--gym needs an environment's ID, and --seeds N, the number of episodes.")
        return GymWorld(self.gym, split_seeds(self.split, self.seeds), self.gym_success)
