"""QoS profiles, named by purpose."""

import os
from pathlib import Path

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Only the latest value matters, and one who joins late must get it.
STATE = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Every message matters, also to one who is still being discovered.
RECORD = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Requests and answers that carry an id, so that nothing old needs keeping.
EXCHANGE = QoSProfile(depth=10)
# Best effort, which both kinds of publisher can reach, and only the newest reading.
SENSOR = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Best effort too, but a reading that lasts for one message must not be overwritten by the next.
ALARMS = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
# Many publishers share the topic, each with links of its own.
TRANSFORMS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
# Reliable, which both kinds of subscriber accept. A newer command replaces an older one.
COMMAND = QoSProfile(depth=1)
# A late heartbeat is worse than a lost one.
HEARTBEAT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# Together these hear every publisher: best effort, reliable without loss, and latched before we joined.
ANY_PUBLISHER = (QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT), EXCHANGE, RECORD)


def resend_quickly() -> None:
    """Call it before `rclpy.init`. A user's own profiles are left in force.

    Pictures overflow Fast DDS's buffers on a busy computer, and by default it resends the lost pieces after 3 s.
    """
    if os.environ.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy"):  # Fast DDS 3 has other names
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(Path(__file__).with_name("fast_dds.xml")))
