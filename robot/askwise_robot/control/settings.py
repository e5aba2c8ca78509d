"""How a robot drives. The driver node declares these as its parameters."""

from pydantic import BaseModel, ConfigDict, Field, model_validator

from askwise.conditions import Conditions
from askwise_robot.control.footprint import Footprint


class DriveSettings(BaseModel):
    """The robot's shape, its limits of speed, and what stops it. Each field's description says what it means."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    rate: float = Field(default=20.0, ge=10, le=200, description="Commands a second.")
    max_speed: float = Field(default=0.3, gt=0, le=3, description="Forward, in m/s.")
    max_turn_rate: float = Field(default=0.8, gt=0, le=6, description="In rad/s.")
    min_speed: float = Field(
        default=0.11, ge=0, le=3, description="The slowest m/s that it holds; above the base's dead band."
    )
    min_turn_rate: float = Field(default=0.17, ge=0, le=6, description="The same in rad/s, for turns on the spot.")
    max_acceleration: float = Field(
        default=0.5, gt=0, le=20, description="In m/s^2; at most what the base can brake with."
    )
    max_turn_acceleration: float = Field(default=1.5, gt=0, le=50, description="In rad/s^2.")
    position_tolerance: float = Field(
        default=0.02, ge=0.005, le=0.5, description="Metres short of a pose that count as there."
    )
    angle_tolerance: float = Field(default=0.02, ge=0.005, le=0.5, description="The same for the last yaw, in radians.")
    origin_distance: float = Field(
        default=0.1, gt=0, description="Refuse a motion observed more metres away than this."
    )
    origin_angle: float = Field(default=0.2, gt=0, description="The same in radians.")
    max_path_length: float = Field(default=10.0, gt=0, description="Refuse a path of more metres.")
    robot_radius: float = Field(
        default=0.2, gt=0, le=3, description="Of a circle about the base frame that holds the robot."
    )
    footprint: str = Field(
        default="", description="Its corners, as '[[x, y], ...]' in the base frame; replaces robot_radius."
    )
    stop_margin: float = Field(
        default=0.15, ge=0, le=5, description="Metres to keep free ahead, beyond the braking distance."
    )
    side_margin: float = Field(
        default=0.03, ge=0.01, le=1, description="Metres to keep free at the sides, and in a turn."
    )
    base_height: float = Field(
        default=0.0, ge=-2, le=2, description="Metres from the floor up to odometry's child frame."
    )
    min_obstacle_height: float = Field(
        default=0.03, ge=0.01, description="Metres that the base can climb; lower depth points are floor."
    )
    max_obstacle_height: float = Field(default=1.5, description="The robot's height. All below it must be seen free.")
    max_step_down: float = Field(
        default=0.03, ge=0.01, le=0.5, description="Metres that the base can step down; a lower floor is a drop."
    )
    clear_start: float = Field(
        default=0.5, ge=0, le=5, description="Metres from the body within which unseen space is clear at the start."
    )
    no_drops: bool = Field(default=False, description="Declare that the floor has no drops, and need not be seen.")
    laser_is_enough: bool = Field(
        default=False, description="Declare that all that the body could hit crosses the laser's plane."
    )
    max_reverse: float = Field(
        default=1.5, ge=0, le=3, description="Metres that it may back over known floor, to turn or to see; 0 never."
    )
    min_obstacle_points: int = Field(
        default=2, ge=1, le=100, description="A reading needs so many that agree, or is noise."
    )
    min_valid_share: float = Field(default=0.1, ge=0, le=1, description="A sensor with fewer usable readings is blind.")
    blind_range: float = Field(
        default=0.3, ge=0, le=2, description="Metres within which the depth camera reads nothing."
    )
    open_space: bool = Field(
        default=False, description="Take a laser ray with no return for free space, and not for blind."
    )
    odom_timeout: float = Field(default=0.5, gt=0, le=60, description="Stop when odometry is more seconds old.")
    sensor_timeout: float = Field(default=0.5, gt=0, le=60, description="The same for depth and scans.")
    heartbeat_timeout: float = Field(
        default=0.35, ge=0.15, le=60, description="The same for the navigator's heartbeat."
    )
    dropout_timeout: float = Field(
        default=1.5, ge=0, le=60, description="Seconds to stand still for a sensor to come back."
    )
    blocked_timeout: float = Field(
        default=10.0, ge=0, le=600, description="Seconds to wait for a blocked way to clear."
    )
    progress_timeout: float = Field(
        default=5.0, gt=0, description="Stop after so many seconds without gaining a centimetre."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> "DriveSettings":
        if self.min_obstacle_height >= self.max_obstacle_height:
            raise ValueError("min_obstacle_height must be below max_obstacle_height")
        self.body()
        return self

    def body(self) -> Footprint:
        """The robot's outline, with its margins."""
        return Footprint(self.robot_radius, self.footprint, self.side_margin, self.stop_margin)

    def conditions(self) -> Conditions:
        """What a guarantee depends on: that the robot's own control drives, and what its owner has declared."""
        declared = self.model_dump(include={"clear_start", "no_drops", "laser_is_enough"})
        return Conditions(motion="robot", control="mapped", **declared)
