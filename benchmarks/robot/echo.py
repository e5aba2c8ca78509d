"""The peer: a bare rclpy node that publishes each observation back."""

import contextlib

import rclpy
from askwise_msgs.msg import Observation
from rclpy.executors import ExternalShutdownException

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("echo")
    node.create_subscription(Observation, "ping", node.create_publisher(Observation, "pong", 10).publish, 10)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
