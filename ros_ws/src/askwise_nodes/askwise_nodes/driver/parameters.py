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
    estop_required: bool = Field(True, description="Move only while `estop` is heard; false declares there is no stop.")
    estop_wait: float = Field(20.0, ge=0, description="Seconds that a motion waits for `estop` or a mask, at most.")
    estop_timeout: float = Field(0.0, ge=0, description="Seconds of silence that mean a dead stop; 0 if it latches.")
    keepout_required: bool = Field(False, description="Stand still until a keep-out mask has arrived.")
