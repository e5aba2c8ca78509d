"""A description from which a world is opened, shared by the command line and the simulator node."""

from dataclasses import dataclass
from pathlib import Path

from askwise.errors import InputError
from askwise_policies.world import World
from askwise_sim.graph.world import GraphWorld
from askwise_sim.houses.generate import generate_houses, house_world


@dataclass(frozen=True)
class WorldSpec:
    """Either a number of generated `houses`, or an `episodes` file with its `graphs`."""

    houses: int = 0
    split: str = "test"
    routes: int = 5
    style: str = "home"
    episodes: Path | None = None
    graphs: Path | None = None
    captions: Path | None = None
    features: Path | None = None

    def open(self) -> World:
        if self.houses and not (self.episodes or self.graphs or self.captions or self.features):
            return house_world(generate_houses(self.split, self.houses, self.routes, self.style))
        if self.episodes and self.graphs and not self.houses:
            return GraphWorld.read(self.episodes, self.graphs, self.captions, self.features)
        raise InputError("choose one world: --houses N, or --episodes FILE with --graphs DIR.")
