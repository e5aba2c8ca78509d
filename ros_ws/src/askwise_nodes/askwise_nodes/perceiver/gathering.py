"""Pictures that are taken while the robot drives or turns, each matched to the odometry at its stamp."""

import math
from collections.abc import Sequence
from typing import Any

from askwise import InputError
from askwise_nodes.perceiver.camera_feeds import CameraFeeds
from askwise_nodes.plumbing.conversions import pose_from_message
from askwise_nodes.plumbing.feeds import stamp_of
from askwise_policies import Pose
from askwise_robot.perception.odometer import Odometer
from askwise_robot.perception.recent_views import RecentViews
from askwise_robot.perception.sensors import Sight

_TOGETHER = 0.05  # seconds between the stamps of pictures that count as taken at once
_OLDEST = 1.0  # seconds


class Gathering:
    """Keeps `recent` filled. Times are the messages' own stamps."""

    def __init__(self, cameras: Sequence[CameraFeeds]) -> None:
        self.recent = RecentViews()
        self._cameras = cameras
        self._odometer: Odometer | None = None
        self._last = -math.inf  # the stamp of the picture that was last considered

    def add(self, odom: Any) -> tuple[Pose, list[Sight]] | None:
        """Take one message of odometry. Gives the sights that were kept, if any, and where they were taken."""
        pose, now, odometer = pose_from_message(odom.pose.pose), stamp_of(odom), self._odometer
        if not all(map(math.isfinite, pose)):
            return None
        if odometer is None or now < odometer.at or odometer.jumps_to(pose, now):
            odometer = self._odometer = Odometer(pose, now)
            self.recent.forget()
        odometer.add(pose, now, driven=True)
        try:
            return self._gather(odometer, odom.child_frame_id) if self.recent.wants(pose) else None
        except InputError:  # a look at rest names what is missing
            return None

    def _gather(self, odometer: Odometer, base: str) -> tuple[Pose, list[Sight]] | None:
        stamps = [stamp_of(camera.images[0].read()) for camera in self._cameras]
        stamp = stamps[0]
        if stamp == self._last or not 0 <= odometer.at - stamp < _OLDEST or max(stamps) - min(stamps) > _TOGETHER:
            return None
        pose = odometer.pose_at(stamp)
        frames = {feed: feed.read() for camera in self._cameras for feed in camera.images}
        depth_stamps = [stamp_of(frames[camera.images[-1]]) for camera in self._cameras]
        if min(depth_stamps) < stamp - _TOGETHER and odometer.at - stamp < 2 * _TOGETHER:
            return None  # its depth may be on its way
        self._last = stamp
        if not self.recent.wants(pose):
            return None
        sights = [camera.sight(frames, base) for camera in self._cameras]
        sights = [
            sight if abs(then - stamp) <= _TOGETHER else sight._replace(depth=None)
            for sight, then in zip(sights, depth_stamps, strict=True)
        ]
        self.recent.add(pose, sights, stamp)
        return pose, sights
