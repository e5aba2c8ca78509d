"""The topic on which a simulator or a driver tells the navigator what a guarantee depends on."""

from rclpy.node import Node
from std_msgs.msg import String

from askwise import Conditions
from askwise_nodes.plumbing import qos


def announce(node: Node, conditions: Conditions) -> None:
    """Latched, as the JSON of the keys that the node knows."""
    publisher = node.create_publisher(String, "world_conditions", qos.RECORD)
    publisher.publish(String(data=conditions.model_dump_json(exclude_none=True)))
