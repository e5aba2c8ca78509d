"""A wheeled base among boxes, with a ray-cast depth camera and laser, and the ways in which each can misbehave."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from askwise_policies.geometry import Pose, compose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.readings import ScanReading
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, parse_mount

Solid = tuple[float, float, float, float, float]  # x0, y0, x1, y1, height
RAYS, LASER_LIMITS = 360, (0.1, 12.0)
_LAYERS = 4  # boxes behind one another that a column of pixels can show


@dataclass(frozen=True)
class Build:
    """The body is a circle of 0.2 m, or the rectangle `box`: x0, y0, x1, y1."""

    lens: tuple[float, float, float] = (0.0, 0.0, 0.88)
    degrees: float = 90.0
    pixels: tuple[int, int] = (64, 64)  # rows, columns
    laser: tuple[float, float, float] | None = None
    box: tuple[float, float, float, float] | None = None

    @property
    def footprint(self) -> str:
        if self.box is None:
            return ""
        x0, y0, x1, y1 = self.box
        return str([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


ROUND = Build()
# A TurtleBot3 Waffle's sensors, and a rectangle that holds its body and wheels.
WAFFLE = Build((0.069, -0.047, 0.117), 60.0, (60, 80), (-0.064, 0.0, 0.16), (-0.197, -0.155, 0.069, 0.155))


def mount_text(place: Sequence[float]) -> str:
    return " ".join(map(str, (*place, 0, 0, 0)))


class Hardware:
    """Nothing slides: a move that would touch something is counted in `collisions`, and not made."""

    def __init__(self, solids: Sequence[Solid], pose: Pose, build: Build = ROUND, seed: int = 0) -> None:
        self.solids, self.pose, self.build = np.array(solids, float).reshape(-1, 5), pose, build
        self.rng = np.random.default_rng(seed)
        self.settings = DriveSettings(footprint=build.footprint)
        self.seconds = self.metres = 0.0
        self.velocity = Velocity()  # the true one
        self.collisions = 0
        self.due = False  # a disturbance has yet to begin
        self.script: Callable[[], None] = lambda: None  # called at every tick
        self.visitor: Solid | None = None
        self.edge = math.inf  # the x beyond which the floor is half a metre lower
        self.dead_band = Velocity()
        self.grip = 1.0  # the share of the wheels' travel that moves the body
        self.counts = 1.0  # the share of it that odometry reports
        self.drift = 0.0  # rad/s that odometry gains
        self.joystick: Velocity | None = None  # overrules every command
        self.spoil_depth: Callable[[np.ndarray], np.ndarray] = lambda depth: depth
        self.spoil_scan: Callable[[np.ndarray], np.ndarray] = lambda ranges: ranges
        self.delay = 0.0  # seconds by which frames arrive late
        self.silent = False  # no frames come
        self.restart = False  # set to have the driver killed and started again
        self._odometry = Pose()
        focal, (rows, columns) = 0.5 / math.tan(math.radians(build.degrees) / 2), build.pixels
        self.camera = Camera(focal, focal * columns / rows, 0.5, 0.5, parse_mount(mount_text(build.lens)) @ OPTICAL)
        self._left = (0.5 - (np.arange(columns) + 0.5) / columns) / self.camera.fx
        self._down = (((np.arange(rows) + 0.5) / rows - 0.5) / self.camera.fy)[:, None]
        self._laser = parse_mount(mount_text(build.laser)) if build.laser else None

    def boxes(self) -> np.ndarray:
        return self.solids if self.visitor is None else np.vstack([self.solids, self.visitor])

    def gap(self, pose: Pose, boxes: np.ndarray) -> float:
        """Metres from the body at `pose` to the nearest box; zero or less when they touch."""
        if self.build.box is None:
            outline, radius = np.array([pose[:2]]), 0.2
        else:
            x0, y0, x1, y1 = self.build.box
            corners = np.array([x0 + 1j * y0, x1 + 1j * y0, x1 + 1j * y1, x0 + 1j * y1])
            rim = np.linspace(corners, np.roll(corners, 1), 20).ravel() * np.exp(1j * pose.yaw) + complex(*pose[:2])
            outline, radius = np.column_stack([rim.real, rim.imag]), 0.0
        apart = outline[:, None] - outline[:, None].clip(boxes[:, :2], boxes[:, 2:4])
        return float(np.hypot(apart[..., 0], apart[..., 1]).min(initial=math.inf)) - radius

    def roll(self, velocity: Velocity, seconds: float) -> None:
        self.seconds += seconds
        self.script()
        wheels = zip(self.joystick or velocity, self.dead_band, strict=True)
        self.velocity = Velocity(*(speed if abs(speed) > least else 0.0 for speed, least in wheels))
        stride, turn = self.velocity.linear * seconds, self.velocity.angular * seconds
        reported = _arc(stride * self.counts, turn * self.counts + self.drift * seconds)
        self._odometry = compose(self._odometry, reported)
        if stride or turn:
            pose = compose(self.pose, _arc(stride * self.grip, turn * self.grip))
            if self.gap(pose, self.boxes()) <= 0 or pose.x > self.edge:
                self.collisions += 1
            else:
                self.pose, self.metres = pose, self.metres + abs(stride) * self.grip

    def odometry(self) -> Pose:
        return self._odometry

    def sight(self, colour: bool = False) -> Sight:
        eye, height, down = compose(self.pose, Pose(*self.build.lens)), self.build.lens[2], self._down
        rays = (1 + 1j * self._left) * np.exp(1j * eye.yaw)
        enter, leave, tops = _crossings(eye, rays, self.boxes())
        first = np.argsort(enter, axis=1)[:, :_LAYERS]
        depth = np.where(down > 0, height / np.abs(down), np.inf) + np.zeros(len(rays))
        depth = np.where(eye.x + np.minimum(depth, 99) * rays.real > self.edge, depth * (1 + 0.5 / height), depth)
        for box in first.T:
            near, far = enter[np.arange(len(box)), box], leave[np.arange(len(box)), box]
            on_top = (height - tops[box]) / down
            hit = np.where((on_top > near) & (on_top < far) & (down > 0), on_top, np.inf)
            depth = np.minimum(depth, np.where(height - down * near <= tops[box], near, hit))
        depth = self.spoil_depth(np.where(depth < 10, depth, np.nan).astype(np.float32))
        return Sight(np.zeros((*depth.shape, 3), np.uint8), depth, self.camera)

    def ranges(self) -> np.ndarray:
        assert self.build.laser
        eye, boxes = compose(self.pose, Pose(*self.build.laser)), self.boxes()
        rays = np.exp(1j * (eye.yaw + np.arange(RAYS) * math.tau / RAYS))
        enter, _, _ = _crossings(eye, rays, boxes[boxes[:, 4] > eye.z])
        return self.spoil_scan(enter.min(1, initial=math.inf) + self.rng.normal(0, 0.01, RAYS))

    def scan(self) -> ScanReading | None:
        if self._laser is None:
            return None
        return ScanReading(self.ranges(), (0.0, math.tau / RAYS), LASER_LIMITS, self._laser, self.settings)


def _arc(stride: float, turn: float) -> Pose:
    return Pose(stride * math.cos(turn / 2), stride * math.sin(turn / 2), 0.0, turn)


def _crossings(eye: Pose, rays: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each ray enters and leaves each box's footprint, infinite if it misses, and the boxes' heights."""
    dx, dy = rays.real[:, None] + 1e-12, rays.imag[:, None] + 1e-12
    x0, x1 = (boxes[:, 0] - eye.x) / dx, (boxes[:, 2] - eye.x) / dx
    y0, y1 = (boxes[:, 1] - eye.y) / dy, (boxes[:, 3] - eye.y) / dy
    enter = np.maximum(np.minimum(x0, x1), np.minimum(y0, y1))
    leave = np.minimum(np.maximum(x0, x1), np.maximum(y0, y1))
    return np.where((enter < leave) & (enter > 0), enter, np.inf), leave, boxes[:, 4]
