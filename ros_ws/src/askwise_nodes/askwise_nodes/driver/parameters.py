"""The driver's parameters. Units are metres, radians and seconds."""

from typing import Literal

from pydantic import Field, model_validator

from askwise import Conditions
from askwise_nodes.plumbing.mounts import named_mounts
from askwise_nodes.plumbing.parameters import Parameters
from askwise_robot.control.nav2 import Nav2Settings
from askwise_robot.control.settings import DriveSettings


class DriverParameters(Nav2Settings, DriveSettings, Parameters):
    back_end: Literal["cmd_vel", "nav2"] = Field("cmd_vel", description="Drive the base itself, or send goals to Nav2.")
    stamped: bool = Field(True, description="Publish TwistStamped; false for Twist, as on Humble and Jazzy's Nav2.")
    obstacle_sensors: Literal["depth", "scan", "both", "none"] = Field("depth", description="What sees obstacles.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads it from TF.")
    scan_mount: str = Field("", description="The same for the laser.")
    other_cameras: str = Field("", description="Namespaces of further depth cameras, with commas between.")
    other_mounts: str = Field("", description="Their mounts, with semicolons between; empty reads them from TF.")
    estop_required: bool = Field(True, description="Move only while `estop` is heard; false declares there is no stop.")
    estop_wait: float = Field(20.0, ge=0, description="Seconds that a motion waits for `estop` or a mask, at most.")
    estop_timeout: float = Field(0.0, ge=0, description="Seconds of silence that mean a dead stop; 0 if it latches.")
    keepout_required: bool = Field(False, description="Stand still until a keep-out mask has arrived.")
    journal: str = Field("", description="The folder in which keep-out zones outlast a restart; empty for none.")

    @model_validator(mode="after")
    def _cameras_fit(self) -> "DriverParameters":
        if named_mounts(self.other_cameras, self.other_mounts) and self.obstacle_sensors not in ("depth", "both"):
            raise ValueError("other_cameras need obstacle_sensors to be depth or both")
        return self

    def conditions(self) -> Conditions:
        """Nav2's motion is not the robot's own, and a driver that reads no sensor keeps no map."""
        if self.back_end == "nav2":
            return Conditions(motion="nav2")
        if self.obstacle_sensors == "none":
            return Conditions(motion="robot", control="blind")
        return super().conditions()
