"""What a world with a body adds to its trips, so that it can stand in for a robot's hardware under ROS."""

from abc import ABC, abstractmethod

from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.perception.sensors import Sight


class Embodied(ABC):
    """A trip whose robot rolls on wheels and has a forward camera. Its world declares `Conditions(motion="robot")`."""

    @abstractmethod
    def roll(self, velocity: Velocity, seconds: float) -> None: ...

    @abstractmethod
    def odometry(self) -> Pose:
        """Relative to where the trip began."""

    @abstractmethod
    def sight(self, colour: bool = True) -> Sight:
        """From the forward camera. Without `colour` only its depth is read."""

    def guided_next(self) -> None:  # noqa: B027
        """An earlier answer settles the step after the motion that comes now, so its look need not turn."""

    def begin_look(self) -> None:  # noqa: B027
        """The robot begins to turn for an observation."""

    def end_look(self, heading: float) -> None:  # noqa: B027
        """The observation is made. Its candidates are relative to `heading`, by odometry."""
