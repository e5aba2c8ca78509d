"""The topic on which a simulator or a driver tells the navigator what a guarantee depends on."""

from askwise_msgs import msg
from rclpy.node import Node

from askwise import Conditions
from askwise.journal.messages import CARRIED_CONDITIONS
from askwise_nodes.plumbing import qos


def conditions_message(conditions: Conditions) -> msg.Conditions:
    known = {key: value for key, value in conditions.known().items() if key in CARRIED_CONDITIONS}
    return msg.Conditions(**{key: value if isinstance(value, str) else [value] for key, value in known.items()})


def announce(node: Node, conditions: Conditions) -> None:
    """Publish what the node knows, latched."""
    node.create_publisher(msg.Conditions, "world_conditions", qos.RECORD).publish(conditions_message(conditions))
