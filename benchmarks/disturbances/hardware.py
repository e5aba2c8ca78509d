"""A wheeled base among boxes, with ray-cast depth cameras and a laser, and the ways in which each can misbehave."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askwise_policies.geometry import Pose, compose
from askwise_robot.control.path_follower import Velocity
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.readings import ScanReading
from askwise_robot.perception.sensors import OPTICAL, Camera, Sight, parse_mount
from benchmarks.disturbances.ray_casting import cast, in_front

# Either x0, y0, x1, y1 and the height of something that stands on the floor, or x0, y0, z0, x1, y1, z1.
Solid = Sequence[float]
RAYS, LASER_LIMITS = 360, (0.1, 12.0)
FARTHEST = 10.0  # metres that a camera reads
LOWEST = 0.025  # metres of height up to which a thing is driven over


def as_boxes(solids: Sequence[Solid]) -> np.ndarray:
    """Rows of x0, y0, z0, x1, y1, z1."""
    return np.array([one if len(one) == 6 else (*one[:2], 0.0, *one[2:]) for one in solids], float).reshape(-1, 6)


@dataclass(frozen=True)
class Build:
    """The body is a cylinder, or stands on the rectangle `box`: x0, y0, x1, y1. `declares` are driver parameters."""

    lens: tuple[float, float, float] = (0.0, 0.0, 0.88)
    degrees: float = 90.0
    pixels: tuple[int, int] = (64, 64)  # rows, columns
    laser: tuple[float, float, float] | None = None
    box: tuple[float, float, float, float] | None = None
    radius: float = 0.2
    height: float = 0.95
    near: float = 0.0  # metres within which a camera reads nothing
    others: tuple[str, ...] = ()  # the mounts of further cameras, which have the same lens
    declares: tuple[tuple[str, Any], ...] = ()

    @property
    def footprint(self) -> str:
        if self.box is None:
            return ""
        x0, y0, x1, y1 = self.box
        return str([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])

    @property
    def parameters(self) -> dict[str, Any]:
        return {"footprint": self.footprint, **dict(self.declares)}

    def camera(self, mount: str = "") -> Camera:
        focal, (rows, columns) = 0.5 / math.tan(math.radians(self.degrees) / 2), self.pixels
        return Camera(focal, focal * columns / rows, 0.5, 0.5, parse_mount(mount or mount_text(self.lens)) @ OPTICAL)


# Its camera shows the floor from 0.88 m on, so it needs a wider clear start than the default.
ROUND = Build(declares=(("max_obstacle_height", 1.0), ("clear_start", 0.8)))
# A TurtleBot3 Waffle's sensors, a rectangle that holds its body and wheels, and the heights in turtlebot3.yaml.
WAFFLE = Build(
    (0.069, -0.047, 0.117),
    60.0,
    (60, 80),
    (-0.064, 0.0, 0.16),
    (-0.197, -0.155, 0.069, 0.155),
    height=0.15,
    declares=(("min_obstacle_height", 0.04), ("max_obstacle_height", 0.2), ("blind_range", 0.02)),
)


def mount_text(place: Sequence[float]) -> str:
    return " ".join(map(str, (*place, 0, 0, 0)))


class Hardware:
    """Nothing slides: a move that would touch something or fall is counted in `collisions`, and not made.

    `track` has the true time, x, y and yaw at every tick. At such a move it has the pose that did the harm.
    """

    def __init__(self, solids: Sequence[Solid], pose: Pose, build: Build = ROUND, seed: int = 0) -> None:
        self.solids, self.pose, self.build = as_boxes(solids), pose, build
        self.rng = np.random.default_rng(seed)
        self.settings = DriveSettings(**build.parameters)
        self.seconds = self.metres = 0.0
        self.velocity = Velocity()  # the true one
        self.collisions = 0
        self.track = [(0.0, pose.x, pose.y, pose.yaw)]

        # The place.
        self.floors = as_boxes([(-999, -999, -9, 999, 999, 0)])
        self.drops: Sequence[Sequence[float]] = ()  # rectangles over which its centre falls
        self.dark: Sequence[Sequence[float]] = ()  # rectangles of floor that give no depth
        self.glass = as_boxes([])  # which it can touch and not see
        self.visitor: Solid | None = None
        self.due = False  # a disturbance has yet to begin
        self.script: Callable[[], None] = lambda: None  # called at every tick

        # The base.
        self.latency = 0.0  # seconds before a command acts
        self.accelerations = (math.inf, math.inf)
        self.dead_band = Velocity()
        self.pitch = 0.0  # radians, with the nose down
        self.grip = 1.0  # the share of the wheels' travel that moves the body
        self.counts = 1.0  # the share of it that odometry reports
        self.scale = self.turn_scale = 1.0  # the same for driving alone, and for turning alone
        self.drift = 0.0  # rad/s that odometry gains
        self.yaw_per_m = 0.0  # radians that it gains with each metre
        self.joystick: Velocity | None = None  # overrules every command

        # The sensors.
        self.noise = 0.0  # of depth, as a share of it
        self.spoil_depth: Callable[[np.ndarray], np.ndarray] = lambda depth: depth
        self.spoil_scan: Callable[[np.ndarray], np.ndarray] = lambda ranges: ranges
        self.delay = 0.0  # seconds by which frames arrive late
        self.stamp_error = 0.0  # seconds by which their stamps are later than the truth
        self.silent = False  # no frames come
        self.restart = False  # set to have the driver killed and started again
        self.camera = build.camera()  # as the robot is told of it

        self._odometry = Pose()
        self._commands: deque[tuple[float, Velocity]] = deque([(-math.inf, Velocity())])
        self._laser = parse_mount(mount_text(build.laser)) if build.laser else None
        self._views = {mount: _View(build.camera(mount), build.pixels) for mount in ("", *build.others)}

    def boxes(self) -> np.ndarray:
        return self.solids if self.visitor is None else np.vstack([self.solids, as_boxes([self.visitor])])

    def gap(self, pose: Pose, boxes: np.ndarray) -> float:
        """Metres from the body at `pose` to the nearest box; zero or less when they touch."""
        boxes = boxes[(boxes[:, 2] < self.build.height) & (boxes[:, 5] > LOWEST)]
        low, high = boxes[:, :2], boxes[:, 3:5]
        centre = np.array(pose[:2])
        from_centre = np.hypot(*(centre - centre.clip(low, high)).T)
        if self.build.box is None:
            return float(from_centre.min(initial=math.inf)) - self.build.radius
        x0, y0, x1, y1 = self.build.box
        corners = np.array([x0 + 1j * y0, x1 + 1j * y0, x1 + 1j * y1, x0 + 1j * y1])
        near = from_centre < from_centre.min(initial=math.inf) + 2 * np.abs(corners).max()
        rim = np.linspace(corners, np.roll(corners, 1), 40).ravel() * np.exp(1j * pose.yaw) + complex(*pose[:2])
        outline = np.column_stack([rim.real, rim.imag])[:, None]
        apart = outline - outline.clip(low[near], high[near])
        return float(np.hypot(apart[..., 0], apart[..., 1]).min(initial=math.inf))

    def roll(self, velocity: Velocity, seconds: float) -> None:
        self._commands.append((self.seconds + self.latency, velocity))
        while len(self._commands) > 1 and self._commands[1][0] <= self.seconds + 1e-6:
            self._commands.popleft()
        self.seconds += seconds
        self.script()
        wheels = zip(self.joystick or self._commands[0][1], self.dead_band, strict=True)
        wanted = [speed if abs(speed) > least else 0.0 for speed, least in wheels]
        changes = zip(self.velocity, wanted, self.accelerations, strict=True)
        self.velocity = Velocity(
            *(min(max(then, now - most * seconds), now + most * seconds) for now, then, most in changes)
        )
        stride, turn = self.velocity.linear * seconds, self.velocity.angular * seconds
        gained = self.drift * seconds + self.yaw_per_m * stride
        reported = _arc(stride * self.counts * self.scale, turn * self.counts * self.turn_scale + gained)
        self._odometry = compose(self._odometry, reported)
        pose = compose(self.pose, _arc(stride * self.grip, turn * self.grip))
        self.track.append((self.seconds, pose.x, pose.y, pose.yaw))
        if not (stride or turn):
            return
        falls = any(x0 < pose.x < x1 and y0 < pose.y < y1 for x0, y0, x1, y1 in self.drops)
        if falls or self.gap(pose, np.vstack([self.boxes(), self.glass])) <= 0:
            self.collisions += 1
        else:
            self.pose, self.metres = pose, self.metres + abs(stride) * self.grip

    def odometry(self) -> Pose:
        return self._odometry

    def sight(self, colour: bool = False, mount: str = "") -> Sight:
        """From the forward camera, or the further one with that mount."""
        view = self._views[mount]
        depth = view.depth(self)
        if self.noise:
            depth = depth * (1 + np.float32(self.noise) * self.rng.standard_normal(depth.shape, np.float32))
        depth = depth.copy() if mount else self.spoil_depth(depth.copy())
        return Sight(np.zeros((*depth.shape, 3), np.uint8), depth, view.camera if mount else self.camera)

    def placed(self) -> np.ndarray:
        """The base frame in the world's, as a 4x4 transform."""
        (cos, sin), (level, down) = ((math.cos(angle), math.sin(angle)) for angle in (self.pose.yaw, self.pitch))
        rows = [(cos * level, -sin, cos * down, self.pose.x), (sin * level, cos, sin * down, self.pose.y)]
        return np.array([*rows, (-down, 0, level, 0), (0, 0, 0, 1)])

    def ranges(self) -> np.ndarray:
        assert self._laser is not None
        laser, angles = self.placed() @ self._laser, np.arange(RAYS) * math.tau / RAYS
        rays = laser[:3, :1] * np.cos(angles) + laser[:3, 1:2] * np.sin(angles)
        ranges = cast(laser[:3, 3], rays, np.vstack([self.floors, self.boxes()]) if self.pitch else self.boxes())
        return self.spoil_scan(ranges + self.rng.normal(0, 0.01, RAYS))

    def scan(self) -> ScanReading | None:
        if self._laser is None:
            return None
        return ScanReading(self.ranges(), (0.0, math.tau / RAYS), LASER_LIMITS, self._laser, self.settings)


class _View:
    """One camera's true depth. It is cast again only when something has moved."""

    def __init__(self, camera: Camera, pixels: tuple[int, int]) -> None:
        self.camera, self._pixels = camera, pixels
        right, down = np.meshgrid(*((np.arange(count) + 0.5) / count - 0.5 for count in pixels[::-1]))
        self._rays = np.stack([right.ravel() / camera.fx, down.ravel() / camera.fy, np.ones(right.size)])
        self._cast: tuple[object, np.ndarray] = (None, np.zeros(0))

    def depth(self, base: Hardware) -> np.ndarray:
        scene = (base.pose, base.pitch, base.visitor, len(base.solids), len(base.dark))
        if scene != self._cast[0]:
            lens = base.placed() @ self.camera.mount
            eye, rays = lens[:3, 3], np.einsum("ij,jk->ik", lens[:3, :3], self._rays)
            boxes = np.vstack([base.floors, base.boxes()])
            if abs(lens[2, 2]) < 1e-9:
                sides = np.array([(side, 0, 0.5 / self.camera.fx) for side in (1, -1)]) @ lens[:2, :3].T
                boxes = in_front(eye, sides, boxes)
            depth = cast(eye, rays, boxes)
            reads = (depth > base.build.near) & (depth < FARTHEST)
            for x0, y0, x1, y1 in base.dark:
                x, y, z = eye[:, None] + rays * np.minimum(depth, 99)
                reads &= ~((x > x0) & (x < x1) & (y > y0) & (y < y1) & (np.abs(z) < 0.01))
            self._cast = (scene, np.where(reads, depth, np.float32(np.nan)).reshape(self._pixels))
        return self._cast[1]


def _arc(stride: float, turn: float) -> Pose:
    return Pose(stride * math.cos(turn / 2), stride * math.sin(turn / 2), 0.0, turn)
