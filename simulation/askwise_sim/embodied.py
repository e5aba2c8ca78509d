"""What a world with a body adds to its trips, so that it can stand in for a robot's hardware under ROS."""

from abc import ABC, abstractmethod

from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.perception.sensors import Sight


class Embodied(ABC):
    """A trip whose robot rolls on wheels and has a forward camera. Its world declares `Conditions(motion="robot")`."""

    @abstractmethod
    def roll(self, velocity: Velocity, seconds: float) -> None:
        """Drive at this velocity for this many seconds."""

    @abstractmethod
    def odometry(self) -> Pose:
        """The robot's pose, relative to where the trip began."""

    @abstractmethod
    def sight(self, colour: bool = True) -> Sight:
        """What the forward camera shows. Without `colour`, only its depth is rendered."""

    def guided_next(self) -> None:  # noqa: B027
        """Called before a motion whose next step is already settled, so that its look need not turn."""

    def begin_look(self) -> None:  # noqa: B027
        """Called when the robot begins to turn for an observation."""

    def end_look(self, heading: float) -> None:  # noqa: B027
        """Called when the observation is made. Its candidates are relative to `heading`, by odometry."""
