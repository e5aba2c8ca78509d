"""The driver's parameters. Units are metres, radians and seconds."""

from typing import Literal

from pydantic import Field

from askwise_nodes.plumbing.parameters import Parameters
from askwise_robot.control.nav2 import Nav2Settings
from askwise_robot.control.settings import DriveSettings


class DriverParameters(Nav2Settings, DriveSettings, Parameters):
    back_end: Literal["cmd_vel", "nav2"] = Field("cmd_vel", description="Drive the base itself, or send goals to Nav2.")
    stamped: bool = Field(True, description="Publish TwistStamped; false for Twist, as on Humble and Jazzy's Nav2.")
    obstacle_sensors: Literal["depth", "scan", "both", "none"] = Field("depth", description="What sees obstacles.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads it from TF.")
    scan_mount: str = Field("", description="The same for the laser.")
    estop_wait: float = Field(5.0, ge=0, description="Seconds that a new driver stands still unless it hears `estop`.")
