"""The driver's parameters. Units are metres, radians and seconds."""

from dataclasses import fields
from typing import Any, Literal, TypeVar

from pydantic import Field, model_validator

from askwise_nodes.plumbing.parameters import Parameters

T = TypeVar("T")


class DriverParameters(Parameters):
    stamped: bool = Field(True, description="Publish TwistStamped; false for Twist, as on Humble.")
    rate: float = Field(20.0, ge=10, le=200, description="Commands a second.")
    max_speed: float = Field(0.3, gt=0, le=3, description="Forward, in m/s.")
    max_turn_rate: float = Field(0.8, gt=0, le=6, description="In rad/s.")
    max_acceleration: float = Field(0.5, gt=0, le=20, description="In m/s^2; at most what the base can brake with.")
    max_turn_acceleration: float = Field(1.5, gt=0, le=50, description="In rad/s^2.")
    position_tolerance: float = Field(0.02, ge=0.005, le=0.5, description="Metres short of a pose that count as there.")
    angle_tolerance: float = Field(0.02, ge=0.005, le=0.5, description="The same for the last yaw, in radians.")
    origin_distance: float = Field(0.1, gt=0, description="Refuse a motion observed more metres away than this.")
    origin_angle: float = Field(0.2, gt=0, description="The same in radians.")
    max_path_length: float = Field(10.0, gt=0, description="Refuse a path of more metres.")
    obstacle_sensors: Literal["depth", "scan", "both", "none"] = Field("depth", description="What sees obstacles.")
    camera_mount: str = Field("", description="'x y z roll pitch yaw' of the camera's body; empty reads /tf_static.")
    scan_mount: str = Field("", description="The same for the laser.")
    robot_radius: float = Field(0.2, gt=0, le=3, description="Of a circle about the base frame that holds the robot.")
    stop_margin: float = Field(0.15, ge=0, le=5, description="Metres to keep free ahead, beyond the braking distance.")
    min_obstacle_height: float = Field(0.08, description="In the base frame; lower depth points are floor.")
    max_obstacle_height: float = Field(1.5, description="Higher depth points are passed under.")
    min_obstacle_points: int = Field(2, ge=1, le=100, description="Fewer points in the way are noise.")
    min_valid_share: float = Field(0.1, ge=0, le=1, description="A sensor with fewer usable readings is blind.")
    odom_timeout: float = Field(0.5, gt=0, le=60, description="Stop when odometry is more seconds old.")
    sensor_timeout: float = Field(0.5, gt=0, le=60, description="The same for depth and scans.")
    heartbeat_timeout: float = Field(0.35, ge=0.15, le=60, description="The same for the navigator's heartbeat.")
    progress_timeout: float = Field(5.0, gt=0, description="Stop after so many seconds without gaining a centimetre.")

    @model_validator(mode="after")
    def _heights_in_order(self) -> "DriverParameters":
        if self.min_obstacle_height >= self.max_obstacle_height:
            raise ValueError("min_obstacle_height must be below max_obstacle_height")
        return self

    def part(self, kind: type[T]) -> T:
        """The dataclass whose fields are parameters of the same names."""
        record: Any = kind
        return kind(**{field.name: getattr(self, field.name) for field in fields(record)})
