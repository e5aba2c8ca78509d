"""A description from which a world is opened, shared by the command line and the simulator node."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from askwise.conditions import Conditions, Motion
from askwise.errors import InputError
from askwise_sim.world import World
from askwise_sim.worlds.graph.world import GraphWorld
from askwise_sim.worlds.gym.world import GymSuccess, GymWorld, split_seeds
from askwise_sim.worlds.habitat.driven import DrivenWorld
from askwise_sim.worlds.habitat.episodes import house_episodes, read_episodes
from askwise_sim.worlds.habitat.scenes import HouseScenes, SceneFolder
from askwise_sim.worlds.habitat.world import HabitatWorld
from askwise_sim.worlds.houses.generate import generate_houses, house_world
from askwise_sim.worlds.houses.models import FurnitureModels
from askwise_sim.worlds.reference import RoutedWorld
from askwise_sim.worlds.registered import open_registered


@dataclass(frozen=True)
class WorldSpec:
    """A number of generated `houses`, or an `episodes` file: on `graphs`, or with `habitat_python` in `scenes`."""

    houses: int = 0
    split: str = "test"
    routes: int = 5
    style: str = "home"
    episodes: Path | None = None
    graphs: Path | None = None
    captions: Path | None = None
    features: Path | None = None
    habitat_python: Path | None = None
    scenes: Path | None = None
    action_space: str | None = None  # in Habitat: waypoints, unless it says vln-ce
    turn_degrees: float = 15.0
    habitat_gpu: int = -1
    teacher: str | None = None  # shortest or reference; by default the reference where it is not the shortest way
    furniture: Path | None = None  # a folder of glTF models, for generated houses in Habitat
    feature_size: int | None = None  # how many of each view's features are kept, from the first on
    gym: str | None = None  # a Gymnasium id, of which `seeds` episodes are run
    seeds: int = 0
    gym_success: GymSuccess = "info"
    world: str | None = None  # an entry point in the group askwise.worlds
    world_option: Sequence[str] | None = None  # its keywords, each as KEY=VALUE
    motion: Motion = "ideal"  # in Habitat, "robot" runs the robot's own perception and control

    def open(self) -> World:
        world = self._open()
        if isinstance(world, RoutedWorld):
            world.wanted_teacher = self.teacher
        if self.houses:
            world.described |= Conditions(scenes=f"generated {self.style}s")
        return world

    def _open(self) -> World:
        ours = self.houses or self.episodes or self.graphs or self.habitat_python
        if sum(map(bool, (ours, self.gym, self.world))) > 1:
            raise InputError("choose one world: --gym and --world take no houses, episodes or Habitat, nor each other.")
        if (self.seeds or self.gym_success != "info") and not self.gym:
            raise InputError("--seeds or --gym-success needs --gym ID.")
        if self.world_option and not self.world:
            raise InputError("--world-option needs --world NAME.")
        if self.motion not in ("ideal", "robot"):
            raise InputError(f"the motion is 'ideal' or 'robot', not {self.motion!r}.")
        if self.motion == "robot" and not self.habitat_python:
            raise InputError("--motion robot needs Habitat, since no other world has a body. Give --habitat-python.")
        if self.world:
            return open_registered(self.world, self.split, self.world_option or ())
        if self.gym:
            if not self.seeds:
                raise InputError("--gym needs --seeds N, the number of episodes.")
            return GymWorld(self.gym, split_seeds(self.split, self.seeds), self.gym_success)
        if self.furniture and not (self.habitat_python and self.houses):
            raise InputError("--furniture is for generated houses in Habitat. Give --houses N and --habitat-python.")
        if self.feature_size and not self.features:
            raise InputError("--feature-size cuts the vectors of --features. Give that too.")
        if self.habitat_python:
            return self._in_habitat(self.habitat_python)
        if self.scenes or self.action_space not in (None, "graph"):
            raise InputError("scenes, waypoints and the VLN-CE actions need Habitat. Give --habitat-python.")
        if self.houses and not (self.episodes or self.graphs or self.captions or self.features):
            return house_world(generate_houses(self.split, self.houses, self.routes, self.style))
        if self.episodes and self.graphs and not self.houses:
            return GraphWorld.read(self.episodes, self.graphs, self.captions, self.features, self.feature_size)
        raise InputError("choose one world: --houses N, or --episodes FILE with --graphs DIR, or --gym ID.")

    def _in_habitat(self, python: Path) -> World:
        if self.graphs or self.captions or self.features:
            raise InputError("Habitat takes no graphs, captions or features. Leave them or --habitat-python out.")
        settings = (python, self.action_space or "waypoints", self.turn_degrees, self.habitat_gpu)
        kind = DrivenWorld if self.motion == "robot" else HabitatWorld
        if self.houses and not (self.episodes or self.scenes):
            models = FurnitureModels(self.furniture) if self.furniture else None
            made = generate_houses(self.split, self.houses, self.routes, self.style)
            episodes = [episode for one in made for episode in house_episodes(one)]
            scenes = HouseScenes([one.house for one in made], models)
            world = kind(episodes, scenes, *settings)
            world.described |= Conditions(look=scenes.look)
            return world
        if self.episodes and self.scenes and not self.houses:
            episodes = read_episodes(self.episodes)
            return kind(episodes, SceneFolder(self.scenes, [e.scene_file for e in episodes]), *settings)
        raise InputError("choose one world in Habitat: --houses N, or --episodes FILE with --scenes DIR.")
