"""Sensors that are rolled, turned or mirrored, in ray-cast rooms."""

import math
from functools import partial

import numpy as np
import pytest

from askwise_policies.geometry import Pose, compose
from askwise_robot.perception.agreement import CAMERA_STRIKES, LASER_STRIKES, MountCheck, depth_outline, scan_outline
from askwise_robot.perception.sensors import OPTICAL, Camera, parse_mount
from askwise_robot.perception.upright import upright

ANGLES = np.radians(np.arange(-180, 180))
RUN = Pose(0.045)


def cast(boxes, pose, mount, rays):
    """Metres along each ray to the nearest box, or to the inside of the first, which is the room."""
    placed = parse_mount(f"{pose.x} {pose.y} 0 0 0 {pose.yaw}") @ mount
    rays = rays @ placed[:3, :3].T + 1e-9
    reach = []
    for low, high in boxes:
        near, far = np.sort([(low - placed[:3, 3]) / rays, (high - placed[:3, 3]) / rays], axis=0)
        enter, leave = near.max(-1), far.min(-1)
        reach.append(np.where((enter > 0) & (enter < leave), enter, np.inf) if reach else leave)
    return np.min(reach, axis=0)


def camera_at(mount, cx=0.5, cy=0.5):
    return Camera(0.8, 1.07, cx, cy, parse_mount(mount) @ OPTICAL)


def depth_of(boxes, pose, camera, shape=(48, 64)):
    down, right = np.meshgrid(*((np.arange(size) + 0.5) / size for size in shape), indexing="ij")
    rays = np.stack([(right - camera.cx) / camera.fx, (down - camera.cy) / camera.fy, np.ones(shape)], -1)
    return cast(boxes, pose, camera.mount, rays)


def room(rng):
    """From a corridor to a hall, with furniture beside the robot's way."""
    side = rng.uniform(0.6, 3)
    boxes = [(np.array([-rng.uniform(1, 4), -side, 0]), np.array([rng.uniform(3, 6), side, 2.5]))]
    for _ in range(rng.integers(0, 6)):
        corner = np.array([rng.uniform(-1, 4), rng.choice([-1, 1]) * rng.uniform(0.9, 2), 0])
        boxes.append((corner, corner + rng.uniform(0.1, 0.5, 3) * [1, 1, 3]))
    return boxes


def drive(seed, sensor, yaw=0.0, hand=1, roll=0.0, step=RUN, slip=0.0, person=False):
    """The metres or radians after which the mount is blamed, if it is. The sensor is said to face ahead."""
    rng, check = np.random.default_rng(seed), MountCheck(LASER_STRIKES if sensor == "laser" else CAMERA_STRIKES)
    boxes, pose, odometry, walk = room(rng), Pose(), Pose(), rng.uniform(-0.1, 0.1, 3) * [1, 0.3, 0]
    for tick in range(36):
        corner = np.array([0.9, -0.25, 0]) + tick * walk
        scene = [*boxes, (corner, corner + np.array([0.3, 0.5, 1.7]))] if person else boxes
        told, true = "0.1 0 0.3 0 0 0", f"0.1 0 0.3 {roll} 0 {yaw}"
        if sensor == "laser":
            rays = np.stack([hand * np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES], -1)
            ranges = cast(scene, pose, parse_mount(true), rays) + rng.normal(0, 0.01, 360)
            check.add(odometry, partial(scan_outline, ranges, ANGLES[0], math.radians(1), parse_mount(told)))
        else:
            depth = depth_of(scene, pose, camera_at(true)) * rng.normal(1, 0.003, (48, 64))
            check.add(odometry, partial(depth_outline, depth, camera_at(told)))
        if check.contradiction:
            return tick * (step.x + step.yaw)
        pose = compose(pose, Pose(step.x * (1 - slip), 0, 0, step.yaw * (1 - slip)))
        odometry = compose(odometry, step)
    return None


@pytest.mark.parametrize(
    ("sensor", "fault", "within"),
    [
        ("laser", {"hand": -1}, 0.3),
        ("laser", {"yaw": math.pi}, 0.3),
        ("laser", {"yaw": math.pi / 2}, 0.3),
        ("laser", {"roll": math.pi, "step": Pose(yaw=0.06)}, 0.4),
        ("camera", {"yaw": math.pi}, 0.6),
    ],
)
def test_a_wrong_mount_is_blamed_soon(sensor, fault, within):
    found = [drive(seed, sensor, **fault) for seed in range(6)]
    assert None not in found and max(found) <= within, found


@pytest.mark.parametrize("sensor", ["laser", "camera"])
@pytest.mark.parametrize("trouble", [{"person": True}, {"slip": 0.3}, {"slip": 1.0}])
@pytest.mark.parametrize("step", [RUN, Pose(yaw=0.06)], ids=["run", "turn"])
def test_a_right_mount_is_not_blamed_for_people_or_slipping_wheels(sensor, trouble, step):
    assert [drive(seed, sensor, step=step, **trouble) for seed in range(4)] == [None] * 4


@pytest.mark.parametrize("quarters", range(4))
def test_a_rolled_camera_gives_the_picture_of_an_upright_one(quarters):
    boxes = room(np.random.default_rng(1))
    rolled = camera_at(f"0.1 0 0.4 {quarters * math.pi / 2} 0.2 0.1", cx=0.45, cy=0.6)
    picture, camera = upright(depth_of(boxes, Pose(), rolled), rolled)
    assert camera.mount == pytest.approx(camera_at("0.1 0 0.4 0 0.2 0.1").mount)
    assert picture == pytest.approx(depth_of(boxes, Pose(), camera, picture.shape))
