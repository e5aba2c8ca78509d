"""Whether a reading was taken with the robot at rest. All times are the readings' own stamps."""

from askwise_policies.geometry import Pose, displaced

SETTLE_TIME = 0.2  # seconds, by default


class Settling:
    """Tracks when the robot was at rest. Make one when an observation is asked for, and give it all later odometry."""

    def __init__(self, now: float, settle_time: float, still_distance: float, still_angle: float) -> None:
        self._settle_time, self._tolerance = settle_time, (still_distance, still_angle)
        self._anchor: Pose | None = None
        self._still_from = self._still_until = self._asked_at = now

    def odometry(self, pose: Pose, stamp: float) -> bool:
        """Take a pose from odometry. Returns whether the robot has moved."""
        if stamp < self._asked_at:
            return False
        moved = self._anchor is not None and displaced(pose, self._anchor, *self._tolerance)
        # When simulated time is reset, readings from before may still be on their way.
        if moved or self._anchor is None or stamp < self._still_from:
            self._anchor, self._still_from = pose, stamp
        self._still_until = stamp
        return moved

    def too_early(self, stamp: float) -> bool:
        """Whether a reading with this stamp was taken before the robot had settled."""
        return stamp < self._still_from + self._settle_time

    def supersedes(self, newest: float, held: float) -> bool:
        """Whether to give up a held reading for the newest: it was too early, or is from before time was reset."""
        return self.too_early(held) or newest < held

    def vouches_for(self, stamp: float) -> bool:
        """Whether odometry shows the robot at rest, from `settle_time` before `stamp` until after it."""
        return self._anchor is not None and not self.too_early(stamp) and stamp <= self._still_until
