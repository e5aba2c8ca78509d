"""The driver's parameters. Units are metres, radians and seconds."""

from typing import Literal

from pydantic import Field

from askwise_nodes.plumbing.parameters import Parameters
from askwise_robot.control.settings import DriveSettings


class DriverParameters(DriveSettings, Parameters):
    stamped: bool = Field(True, description="Publish TwistStamped; false for Twist, as on Humble and Jazzy's Nav2.")
    obstacle_sensors: Literal["depth", "scan", "both", "none"] = Field("depth", description="What sees obstacles.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads it from TF.")
    scan_mount: str = Field("", description="The same for the laser.")
