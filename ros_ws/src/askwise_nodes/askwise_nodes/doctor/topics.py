"""Whether each topic is there, of the right type, often enough and on time."""

import math
import statistics
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from std_msgs.msg import Bool

from askwise_nodes.doctor.findings import Finding
from askwise_nodes.plumbing import qos
from askwise_nodes.plumbing.clocks import ros_seconds
from askwise_nodes.plumbing.feeds import Feed, stamp_of

_ANOTHER_CLOCK = 1e5  # seconds between a stamp and the time, beyond which one of them is simulated
_AHEAD = 0.2  # seconds


class Watch:
    """One topic, read as the nodes read it. `limit` names the time-out that it must keep, and gives its seconds."""

    def __init__(self, node: Node, kind: Any, name: str, limit: tuple[str, float] | None, topic: str = "") -> None:
        self._node, self.name, self._limit = node, name, limit
        self._heard: list[tuple[float, float]] = []  # each message's stamp, and its age as it came
        self.feed = Feed(node, kind, topic or name, time.monotonic, self._note)
        self._kinds = [one.__name__ for one in self.feed.kinds]

    @property
    def count(self) -> int:
        return len(self._heard)

    @property
    def longest_gap(self) -> float:
        """Seconds between two stamps."""
        return max((b[0] - a[0] for a, b in pairwise(self._heard)), default=0.0)

    def _note(self) -> None:
        stamp = stamp_of(self.feed.read())
        if stamp and self._heard and stamp == self._heard[-1][0]:  # by a subscription and by its successor
            return
        self._heard.append((stamp, ros_seconds(self._node) - stamp))

    def finding(self) -> Finding:
        if problem := self._timing() if self._heard else self._silence():
            return Finding("PROBLEM", self.name, problem)
        span = self._heard[-1][0] - self._heard[0][0]
        rate = f" at {(self.count - 1) / span:.0f} Hz" if span > 0 else ""
        return Finding("ok", self.name, f"{self.feed.topic} arrives{rate}")

    def _silence(self) -> str:
        topic, publishers = self.feed.topic, self._node.get_publishers_info_by_topic(self.feed.topic)
        kinds = {one.topic_type.rpartition("/")[2] for one in publishers}
        if kinds.isdisjoint(self._kinds):
            fault = (
                f"{topic} carries {', '.join(sorted(kinds))}, not {self._kinds[0]}"
                if kinds
                else f"nobody publishes {topic}"
            )
            return f"{fault}. {self._alternatives()}"
        if any(one.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in publishers):
            overrides = f"qos_overrides.{topic}.subscription"
            return (
                f"{topic} is latched, and was sent before we listened. Under /** in params_file, set "
                f"{overrides}.durability to transient_local and {overrides}.reliability to reliable"
            )
        return f"{topic} has a publisher, and nothing arrives. Check that the sensor runs, and the network"

    def _alternatives(self) -> str:
        node, topic = self._node, self.feed.topic
        if "/" in self.name:
            return "Start that camera, and check the driver's other_cameras"
        if "Image" in self._kinds and self.name == "image" and node.count_publishers(f"{topic}/compressed"):
            return f"{topic}/compressed is there: set the perceiver's compressed to true"
        others = [
            name
            for name, kinds in node.get_topic_names_and_types()
            if any(kind.rpartition("/")[2] in self._kinds for kind in kinds)
            and name != topic
            and node.count_publishers(name)
        ]
        if self.name in ("image", "depth"):
            others = [name for name in others if ("depth" in name.lower()) == (self.name == "depth")]
        if not others:
            return f"No other {self.name} topic is published. Start the sensor, and check ROS_DOMAIN_ID"
        return "Launch with " + " or ".join(f"{self.name}:={name}" for name in others[:4])

    def _timing(self) -> str:
        if self._limit is None or not ros_seconds(self._node):
            return ""
        (parameter, limit), topic = self._limit, self.feed.topic
        stamps, age = [stamp for stamp, _ in self._heard], statistics.median(age for _, age in self._heard)
        silence = ros_seconds(self._node) - age - stamps[-1]  # since the last
        gap = max(silence, self.longest_gap) if self.count > 1 else math.inf
        if not stamps[-1]:
            return f"the messages on {topic} have no stamp. Its publisher must set header.stamp"
        if abs(age) > _ANOTHER_CLOCK:
            return f"{topic} is stamped by another clock. Give its publisher and Askwise the same use_sim_time"
        if age < -_AHEAD:
            return f"the stamps on {topic} are {-age:.2f} s ahead. Synchronise the machines' clocks, as with chrony"
        if age > limit:
            return f"{topic} comes {age:.2f} s after its stamp. Synchronise the machines' clocks, or raise {parameter}"
        if gap + age > limit:
            rate = f"with gaps of up to {gap:.2f} s" if self.count > 1 else "only once"
            return f"{topic} comes {rate}, and {parameter} is {limit:g} s. Publish it faster, or raise {parameter}"
        return ""


def clock(node: Node) -> Iterator[Finding]:
    simulated, published = node.get_parameter("use_sim_time").value, node.count_publishers("/clock")
    if simulated and not ros_seconds(node):
        yield Finding("PROBLEM", "clock", "nothing arrives on /clock. Start the simulator, or set use_sim_time:=false")
    elif published and not simulated:
        yield Finding("note", "clock", "/clock is published. In simulation, launch with use_sim_time:=true")


def commands(node: Node, stamped: bool) -> Iterator[Finding]:
    topic, (ours, other) = node.resolve_topic_name("cmd_vel"), ("TwistStamped", "Twist")[:: 1 if stamped else -1]
    kinds = {one.topic_type.rpartition("/")[2] for one in node.get_subscriptions_info_by_topic(topic)}
    if ours in kinds:
        yield Finding("ok", "cmd_vel", f"{topic} has a subscriber of {ours}")
    elif other in kinds:
        yield Finding(
            "PROBLEM", "cmd_vel", f"{topic} is read as {other}. Launch with stamped:={str(not stamped).lower()}"
        )
    else:
        heard = [
            f"cmd_vel:={name}"
            for name, found in node.get_topic_names_and_types()
            if any("/Twist" in kind for kind in found) and node.count_subscribers(name) and "teleop" not in name
        ]
        mend = f"Launch with {' or '.join(heard[:4])}" if heard else "Start the base"
        yield Finding("PROBLEM", "cmd_vel", f"nobody listens to {topic}. {mend}")
    if rivals := {one.node_name for one in node.get_publishers_info_by_topic(topic)} - {"driver"}:
        yield Finding("note", "cmd_vel", f"{min(rivals)} also publishes it. Join the two with twist_mux")


def nav2(node: Node, actions: tuple[str, ...]) -> Iterator[Finding]:
    for name in map(node.resolve_topic_name, actions):
        if node.count_publishers(f"{name}/_action/status"):
            yield Finding("ok", "Nav2", f"{name} is served")
        else:
            yield Finding("PROBLEM", "Nav2", f"nobody serves {name}. Start Nav2, or launch with its namespace")


class StopWatch:
    """The emergency stop, heard as the driver hears it."""

    def __init__(self, node: Node, required: bool) -> None:
        self._node = node
        self._required = required
        self.pressed: bool | None = None
        for profile in qos.ANY_PUBLISHER:
            node.create_subscription(Bool, "estop", self._hear, profile)

    def _hear(self, message: Bool) -> None:
        self.pressed = message.data

    def finding(self) -> Finding:
        topic = self._node.resolve_topic_name("estop")
        count = self._node.count_publishers(topic)
        if self.pressed:
            return Finding("PROBLEM", "estop", f"{topic} is true, so the robot will not move. Release the stop")
        if self._required and (self.pressed is None or not count):
            fault = f"{topic} has sent no value" if count else f"nobody publishes {topic}"
            mend = "Latch false on it, or launch with estop:=TOPIC, or with estop_required:=false if there is no stop"
            return Finding("PROBLEM", "estop", f"{fault}, so the robot will not move. {mend}")
        if count > 1:
            return Finding("note", "estop", f"{topic} has {count} publishers, and the last to speak wins. Give it one")
        if self.pressed is None:
            return Finding("note", "estop", "estop_required is false, so the robot moves without an emergency stop")
        return Finding("ok", "estop", f"{topic} says that it is released")
