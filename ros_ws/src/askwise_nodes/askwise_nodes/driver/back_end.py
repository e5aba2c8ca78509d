"""What carries out the driver's motions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from askwise_policies import Pose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.senses import Senses
from askwise_robot.control.supervisor import Drive


class BackEnd(ABC):
    """In each cycle the driver calls one of `send`, `halt` and `idle`, with the base's frame."""

    def plan(self, senses: Senses, origin: Pose, frame: str, path: Sequence[Pose], now: float) -> Drive:
        return Drive(senses, origin, frame, path, now)

    @abstractmethod
    def send(self, drive: Drive, velocity: Velocity, frame: str) -> None:
        """`velocity` is what the drive's step gave. It may stop the drive."""

    @abstractmethod
    def halt(self, frame: str) -> None: ...

    @abstractmethod
    def idle(self, frame: str) -> None: ...

    @property
    def listeners(self) -> int | None:
        """The subscribers of cmd_vel, where that is what it publishes."""
        return None

    def unheard(self) -> str:
        """Why the base may not be getting the commands; empty if the ROS graph shows no reason."""
        return ""
