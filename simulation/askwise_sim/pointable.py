"""What a world adds to its trips so that an operator can point in it."""

import random
from abc import ABC, abstractmethod

from askwise_policies import Pose
from askwise_robot.mapping.floor_map import FloorMap
from askwise_robot.pointing.viewpoints import SeenGraph
from askwise_robot.pointing.ways import Way


class Pointable(ABC):
    """A trip in which an operator can point at places that are in sight, and at most `reach` metres of travel away."""

    @abstractmethod
    def whereabouts(self) -> Pose:
        """The robot's pose in the episode's frame. The ways are in that frame too."""

    @abstractmethod
    def right_way(self, reach: float) -> Way | None:
        """The way to the furthest such place on the teacher's route, if there is one. It stops if that is the goal."""

    @abstractmethod
    def wrong_way(self, reach: float, rng: random.Random) -> Way | None:
        """The way to a random such place off that route, if there is one."""

    @abstractmethod
    def sensed(self) -> FloorMap | SeenGraph:
        """What a person is shown, in the episode's frame. Call it after each observation."""

    @abstractmethod
    def reference_route(self) -> list[Pose]:
        """The true route from the start to the goal, in the episode's frame, to show once the trip has ended."""

    def onward_route(self) -> list[Pose]:
        """The teacher's route from where the robot stands to the goal, in the episode's frame."""
        return self.reference_route()

    def map_origin(self) -> Pose | None:
        """The pose of the episode's frame in one that all trips of the scene share. Memory needs it."""
        return None
