"""Whether the readings make sense with the frames, mounts and units that the nodes would use."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import siegelslopes

from askwise_nodes.doctor.findings import Finding
from askwise_nodes.plumbing.clouds import reading_from_scan
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.images import depth_from_message
from askwise_robot.control.settings import DriveSettings
from askwise_robot.perception.agreement import MountCheck, Outline
from askwise_robot.perception.blind_zones import BlindZones
from askwise_robot.perception.readings import DepthReading
from askwise_robot.perception.sensors import Camera
from askwise_robot.perception.upright import upright

_TILT = math.radians(3)
_FITTED = 400  # points of the floor, at most


def odometry(odom: Any) -> Iterator[Finding]:
    if not odom.header.frame_id or not odom.child_frame_id:
        yield Finding("PROBLEM", "odom", "its frame_id or child_frame_id is empty. Its publisher must set both")
    elif not all(map(math.isfinite, pose_from_message(odom.pose.pose))):
        yield Finding("PROBLEM", "odom", "its pose is not finite")
    else:
        yield Finding("ok", "frames", f"the base is {odom.child_frame_id}, in {odom.header.frame_id}")


def registration(colour: np.ndarray, image: Any, depth: Any, info: Any) -> Iterator[Finding]:
    height, width = depth_from_message(depth).shape
    shape = width / height
    if abs(shape - (info.roi.width or info.width) / max(info.roi.height or info.height, 1)) > 0.02:
        sizes = f"it is for {info.width}x{info.height}, and the depth is {width}x{height}"
        yield Finding("PROBLEM", "camera_info", f"{sizes}. Launch with the depth image's own camera_info")
    if image.header.frame_id != depth.header.frame_id or abs(shape - colour.shape[1] / colour.shape[0]) > 0.02:
        yield Finding("note", "depth", "its frame or shape is not the colour's. Launch with depth registered to it")


def depth(image: Any, camera: Camera, settings: DriveSettings) -> Iterator[Finding]:
    metres, camera = upright(depth_from_message(image), camera)
    reading = DepthReading(metres, camera, settings)
    if reading.blind:
        yield Finding("PROBLEM", "depth", reading.blind)
    elif (floor := _floor(metres, camera)) is None:
        text = "the camera sees no level floor. Face the robot to open floor, and check camera_mount"
        yield Finding("PROBLEM", "floor", text)
    elif abs(floor[1]) > _TILT:
        pitch = f"Add {floor[1]:.2f} to the pitch of camera_mount"
        yield Finding("PROBLEM", "floor", f"it seems to slope by {math.degrees(floor[1]):.0f} degrees. {pitch}")
    elif abs(floor[0]) > min(settings.max_step_down, settings.min_obstacle_height):
        yield Finding(
            "PROBLEM",
            "floor",
            f"it is {abs(floor[0]):.2f} m {'higher' if floor[0] > 0 else 'lower'} than the mount puts it. If the mount "
            f"and the depth's units are right, set base_height to {settings.base_height - floor[0]:.2f} for the "
            "perceiver and the driver",
        )
    else:
        yield Finding(
            "ok", "floor", f"it lies {camera.mount[2, 3] - floor[0]:.2f} m below the camera, as the mount says"
        )


def further_depth(name: str, image: Any, camera: Camera, settings: DriveSettings) -> Finding:
    """A further camera may face anywhere, so it need not see the floor."""
    reading = DepthReading(*upright(depth_from_message(image), camera), settings, forward=False)
    if reading.blind:
        return Finding("PROBLEM", name, reading.blind)
    if reading.floor_is_lower:
        return Finding("PROBLEM", name, "it sees the floor lower than its mount puts it. Check other_mounts")
    if inside := int((settings.body().gaps(reading.obstacles) <= 0).sum()):
        mend = "Filter its own body out of the depth, and check other_mounts"
        return Finding("PROBLEM", name, f"{inside} points lie within the robot. {mend}")
    floor = (
        "sees the floor where its mount puts it" if reading.sees_floor else "sees no floor, so its mount is not checked"
    )
    return Finding("ok" if reading.sees_floor else "note", name, f"it {floor}")


def _floor(metres: np.ndarray, camera: Camera) -> tuple[float, float] | None:
    """The height under the camera, and the slope, of the surface in the image's lowest rows. None if it is no floor."""
    height, width = metres.shape
    rows, columns = np.mgrid[height * 4 // 5 : height, width * 2 // 5 : width * 3 // 5]
    z = metres[rows, columns]
    right, down = ((columns + 0.5) / width - camera.cx) / camera.fx, ((rows + 0.5) / height - camera.cy) / camera.fy
    ahead, _, up = (camera.mount[:3, :3] @ np.stack([right * z, down * z, z])[:, np.isfinite(z) & (z > 0)]).astype(
        float
    )
    if len(ahead) < z.size / 4 or np.std(ahead) <= 2 * np.std(up):
        return None
    # Repeated medians, since the foot of something that stands in view would tilt a least-squares line.
    stride = math.ceil(len(ahead) / _FITTED)
    slope, level = siegelslopes(up[::stride], ahead[::stride])
    flat = np.median(np.abs(up - level - slope * ahead)) < 0.02
    return (float(level + camera.mount[2, 3]), math.atan(slope)) if flat else None


def laser(scan: Any, mount: np.ndarray, settings: DriveSettings) -> Iterator[Finding]:
    reading = reading_from_scan(scan, mount, settings)
    if reading.blind:
        yield Finding("PROBLEM", "scan", reading.blind)
    elif inside := int((settings.body().gaps(reading.obstacles) <= 0).sum()):
        mend = "Filter its own body out of the scan, and check scan_mount, robot_radius and footprint"
        yield Finding("PROBLEM", "scan", f"{inside} returns lie within the robot. {mend}")
    elif len(reading.veiled):
        yield Finding("PROBLEM", "scan", f"it {reading.why_veiled}")
    else:
        yield Finding("ok", "laser", f"it shows {len(reading.obstacles)} returns nearby, and none within the robot")


def laser_against_camera(scanned: Outline, seen: Outline) -> Iterator[Finding]:
    """`seen` is the camera's outline at the laser's height. It needs no movement, but does need something in view."""
    x, y = seen.points.T
    on, off = (int(points.sum()) for points in scanned.compare(x, y, slack=0.1))
    if off >= 8 and off > 3 * on:
        text = f"the laser bears out only {on} of the {on + off} points that the camera shows at its height"
        yield Finding(
            "PROBLEM", "mounts", f"{text}. Check the yaw and roll of both, in TF or scan_mount and camera_mount"
        )
    elif on >= 8:
        yield Finding("ok", "mounts", "the laser and the camera show the same things ahead")


def against_odometry(name: str, check: MountCheck) -> Finding:
    if check.contradiction:
        return Finding("PROBLEM", name, f"it {check.contradiction}. Correct its mount")
    if check.confirmed:
        return Finding("ok", name, "it shows the movement that odometry does")
    return Finding("note", name, "which way it faces is not checked. Drive half a metre by hand as the doctor listens")


def blind_zones(zones: BlindZones, clear_start: float) -> Finding:
    floor, height = (
        f"from {metres:.2f} m ahead of its front" if math.isfinite(metres) else "nowhere"
        for metres in (zones.floor_from, zones.height_from)
    )
    text = f"it sees the floor {floor}, and all of its height {height}"
    drawing = (
        "# the robot   . seen   - the laser   X blind   o blind, but taken for clear where it starts",
        "From the side:",
        *zones.side_view(),
        "From above:",
        *zones.top_view(),
    )
    if zones.closed:
        return Finding("ok", "blind zones", f"{text}. It can set off with clear_start at {clear_start:g} m", drawing)
    text += f". For the whole width of its way, clear_start's {clear_start:g} m is too little, so it may ask to set off"
    remedies = ("Check that max_obstacle_height is the robot's height. Any one of these closes the gap:",)
    return Finding("note", "blind zones", text, (*drawing, *remedies, *(f"- {one}" for one in zones.remedies())))
