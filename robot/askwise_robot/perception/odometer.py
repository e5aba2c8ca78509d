"""Where the robot is and has been, in a frame that does not drift while it rests."""

from collections import deque

from askwise_policies.geometry import Pose, compose, displaced, distance, wrap_angle

_WINDOW = 1.0  # seconds
_DRIFT = (0.01, 0.01)  # metres and radians in one window, up to which a resting robot has not moved
_JUMP, _FASTEST = 0.2, 3.0  # metres between two poses, beyond those that the fastest m/s explain
_HISTORY = 400  # poses


class Odometer:
    """Tracks odometry. `raw` is the newest pose as it came, and `pose` is the same place in the steady frame."""

    def __init__(self, raw: Pose, at: float) -> None:
        self.raw = self.pose = raw
        self.at = at
        self._anchor = (raw, raw, at)
        self._history = deque([(at, raw)], maxlen=_HISTORY)

    def jumps_to(self, raw: Pose, at: float) -> bool:
        """Whether a new pose is further from the last than any robot could have driven."""
        return distance(raw, self.raw) > _JUMP + _FASTEST * max(0.0, at - self.at)

    def add(self, raw: Pose, at: float, driven: bool = False) -> None:
        """Take a new pose. While the robot is `driven`, even the slowest change is movement and not drift."""
        raw_then, then, since = self._anchor
        self.raw, self.at, self.pose = raw, at, compose(then, raw.relative_to(raw_then))
        if driven or not 0 <= at - since < _WINDOW:
            if not driven and not displaced(raw, raw_then, *_DRIFT):
                self.pose = then
            self._anchor = (raw, self.pose, at)
        self._history.append((at, self.pose))

    def pose_at(self, at: float) -> Pose:
        """The pose at this time, interpolated. Before the first pose or after the last, it is that one."""
        later_at, later = self._history[-1]
        for then_at, then in reversed(self._history):
            if then_at <= at:
                share = min(1.0, (at - then_at) / (later_at - then_at)) if later_at > then_at else 0.0
                x, y = then.x + share * (later.x - then.x), then.y + share * (later.y - then.y)
                return Pose(x, y, then.z, then.yaw + share * wrap_angle(later.yaw - then.yaw))
            later_at, later = then_at, then
        return later

    def raw_at(self, at: float) -> Pose:
        """Like `pose_at`, in odometry's own frame."""
        return compose(self.raw, self.pose_at(at).relative_to(self.pose))
